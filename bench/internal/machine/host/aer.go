package host

import (
	"slices"
	"strconv"
	"strings"

	"gpubw/bench/report"
)

// An aerFile is a device's counts of the errors of one severity. Each line has a kind of error and its count.
type aerFile struct {
	name    string
	counter report.Counter
	// notOfTheLink lists the kinds that say nothing about the link. Most are requests that arrived whole and were refused.
	notOfTheLink []string
}

var aerFiles = []aerFile{
	{
		name: "aer_dev_correctable", counter: report.CounterAERCorrectable,
		notOfTheLink: []string{"NonFatalErr", "HeaderOF", "CorrIntErr"},
	},
	{
		name: "aer_dev_nonfatal", counter: report.CounterAERUncorrectable,
		notOfTheLink: []string{"UnsupReq", "CmpltAbrt", "ACSViol", "BlockedTLP", "AtomicOpBlocked", "TLPBlockedErr"},
	},
	// After a fatal error of any kind, the kernel resets the link.
	{name: "aer_dev_fatal", counter: report.CounterAERUncorrectable},
}

// AER adds up the errors that the two ends of a link have reported. An end that has no counters is left out.
func (s System) AER(ends ...string) report.Counters {
	counters := report.Counters{}
	for _, end := range ends {
		for _, file := range aerFiles {
			counts := s.text(pciDevices + end + "/" + file.name)
			if counts != "" {
				counters[file.counter] += file.linkErrors(counts)
			}
		}
	}
	return counters
}

// linkErrors adds up the kinds. The file's own total counts messages, and one message can tell of several kinds.
func (f aerFile) linkErrors(counts string) int64 {
	var sum int64
	for line := range strings.Lines(counts) {
		kind, figure, _ := strings.Cut(strings.TrimSpace(line), " ")
		count, _ := strconv.ParseInt(figure, 10, 64)
		if !strings.HasPrefix(kind, "TOTAL_") && !slices.Contains(f.notOfTheLink, kind) {
			sum += count
		}
	}
	return sum
}
