package bench

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gpubw/bench/internal/plan"
	"gpubw/bench/internal/session"
	"gpubw/bench/report"
)

// The least and the most GB/s that can be asked for. No link is outside them.
const (
	leastMinimum = 1e-6
	mostMinimum  = 1e6
)

// ParseMin reads terms as Options.Min has them, and returns the rate of each test as report.Options.Min has it. Of two
// rates for one test, the higher holds. Its error is an *OptionError.
func ParseMin(terms []string) (map[string]float64, error) {
	rates, refused := parseMin(terms)
	if refused != nil {
		return nil, usageError(refused)
	}
	return rates, nil
}

func parseMin(terms []string) (map[string]float64, *session.Refusal) {
	if len(terms) == 0 {
		return nil, nil
	}
	rates := map[string]float64{}
	for _, term := range terms {
		specs, rate, err := parseMinimum(term)
		if err != nil {
			return nil, session.BadOption("--min", term, err)
		}
		for _, spec := range specs {
			rates[spec.Name] = max(rates[spec.Name], rate)
		}
	}
	return rates, nil
}

func parseMinimum(term string) ([]plan.Spec, float64, error) {
	tests, number, hasRate := strings.Cut(term, "=")
	if !hasRate {
		return nil, 0, errors.New("give a test and its least rate in GB/s, such as host_to_device_memcpy_ce=50")
	}
	rate, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(number, "GB/s")), 64)
	inRange := rate >= leastMinimum && rate <= mostMinimum // false for NaN
	if err != nil || !inRange {
		return nil, 0, fmt.Errorf("%q is not a rate: give a number of GB/s above zero, such as 50 or 48.5", number)
	}
	specs, err := plan.SelectTests([]string{tests})
	if err != nil {
		return nil, 0, err
	}
	for _, spec := range specs {
		if spec.Unit != report.GBps {
			return nil, 0, fmt.Errorf("%s measures a latency, and only a rate can have a minimum", spec.Name)
		}
	}
	return specs, rate, nil
}
