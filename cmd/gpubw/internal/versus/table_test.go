package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"gpubw/bench"
)

func simulated(t *testing.T, wall time.Duration, tests string, faults ...string) result {
	t.Helper()
	r, err := bench.Run(t.Context(), bench.Options{Simulate: "h100", Tests: []string{tests}, Faults: faults})
	if err != nil {
		t.Fatal(err)
	}
	return result{Report: r, wall: wall}
}

// misses lists the rows that miss their targets, by their first words.
func misses(t *testing.T, addRows func(*table)) string {
	t.Helper()
	var out strings.Builder
	rows := &table{Writer: &out}
	addRows(rows)
	var missed []string
	for _, match := range regexp.MustCompile(`(?m)^\| ([^,|]*[^,| ]).*MISSED`).FindAllStringSubmatch(out.String(), -1) {
		missed = append(missed, match[1])
	}
	if rows.missed != (len(missed) > 0) || out.Len() == 0 {
		t.Errorf("missed is %v for\n%s", rows.missed, &out)
	}
	return strings.Join(missed, "; ")
}

func TestTargetsAgainstNvbandwidth(t *testing.T) {
	theirs := simulated(t, 20*time.Second, "0,4,32")
	for _, c := range []struct {
		ours result
		want string
	}{
		{ours: simulated(t, time.Second, "*")},
		{ours: simulated(t, time.Second, "*", "slow:factor=0.985"), want: "host_to_device_memcpy_ce"},
		{ours: simulated(t, time.Second, "1,32"), want: "host_to_device_memcpy_ce"},
		{ours: simulated(t, 3*time.Second, "*"), want: "wall time in s"},
	} {
		got := misses(t, func(rows *table) { rows.againstNvbandwidth(theirs, c.ours) })
		if got != c.want {
			t.Errorf("missed %q, want %q", got, c.want)
		}
	}
}

func TestOwnTargets(t *testing.T) {
	// with gives a simulated run these local readings by kernels.
	with := func(read, copied float64) result {
		r := simulated(t, time.Second, "device_local_read_sm,device_local_copy_sm,device_local_copy,0,1")
		r.Tests[0].Summary.Sum = read
		r.Tests[1].Summary.Sum = copied
		return r
	}
	aboveCeiling := with(3200, 1500)
	aboveCeiling.Tests[0].Cells[0].Value = 3400
	aboveCeiling.Tests[0].Cells[0].Share = 1.01
	noCeiling := with(3200, 1380)
	noCeiling.Nodes[0].GPUs[0].MemoryRate = 0
	for want, r := range map[string]result{
		"best kernel's local copy; local read": noCeiling,
		"":                                     with(3200, 1500),
		"local read":                           with(3170, 1500),
		"best kernel's local copy":             with(3200, 1380),
		"highest reading":                      aboveCeiling,
	} {
		got := misses(t, func(rows *table) {
			rows.againstOwnTargets([]result{r, r})
			rows.withinLimits([]result{r, simulated(t, 0, "0")}, 512)
		})
		if got != want {
			t.Errorf("missed %q, want %q", got, want)
		}
	}
}

func TestACheckCountsOnlyIfItShowsTheHostLinkHealthy(t *testing.T) {
	healthy := simulated(t, 0, "0,1,34")
	hostLinkUnchecked := simulated(t, 0, "0,1,34")
	hostLinkUnchecked.Coverage[0].Healthy = 0
	for i, second := range []result{healthy, hostLinkUnchecked, simulated(t, 0, "0,1,34", "ecc")} {
		got := misses(t, func(rows *table) { rows.countChecks([]result{healthy, second}) })
		if (got == "") != (i == 0) {
			t.Errorf("case %d: missed %q", i, got)
		}
	}
}

func TestOneKernelForBothDirectionsIsComparedWithTheirMean(t *testing.T) {
	reading := func(first, second float64) result {
		r := simulated(t, time.Second, "18,19,25,27")
		for i, test := range r.Tests {
			test.Summary.Sum = []float64{first, second}[i%2]
		}
		return r
	}
	var out strings.Builder
	rows := table{Writer: &out}
	rows.againstNvbandwidth(reading(40, 40), reading(30, 50))
	even := regexp.MustCompile(`_sm, .* 40\.00 \| 40\.00 \| 1\.000`)
	if len(even.FindAllString(out.String(), -1)) != 4 {
		t.Errorf("want four rows with a ratio of 1 in\n%s", &out)
	}
}
