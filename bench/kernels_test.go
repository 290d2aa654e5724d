package bench_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"gpubw/bench"
	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// kernelsOf lists the variants that measured a test's cells.
func kernelsOf(t report.Test) string {
	used := map[string]bool{}
	for _, c := range t.Cells {
		used[c.Kernel] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(used)), " ")
}

func TestTheDefaultKernelStaysWithoutAClearGain(t *testing.T) {
	for _, faults := range [][]string{nil, {"slow-kernel:factor=0.995"}} {
		r := run(t, simulated("hgx-h100", faults...), "0", "16", "21", "32", "device_local_copy_*")
		for i, want := range []string{"", "stride", "stride", "", "tile-32k", "bulk-4x8k"} {
			if kernelsOf(r.Tests[i]) != want {
				t.Errorf("%v: %s used %q, want %q", faults, r.Tests[i].Name, kernelsOf(r.Tests[i]), want)
			}
		}
	}
}

func TestAFasterKernelIsChosenAndSampledAfresh(t *testing.T) {
	const tests = "16,17,20,21,28,device_local_copy_*"
	r := run(t, simulated("hgx-h100", "slow-kernel:factor=0.97"), tests)
	sameReadings(t, r, run(t, simulated("hgx-h100"), tests))
	for _, c := range cells(r, measured) {
		if slices.Contains([]string{"stride", "tile-32k", "bulk-4x8k"}, c.Kernel) || len(c.Samples) < 5 {
			t.Errorf("%+v", c)
		}
	}
}

func TestAJobMakesOneChoice(t *testing.T) {
	for faults, want := range map[string]string{
		"slow-kernel:node=1":                    "stride",
		"slow-kernel:node=1 slow-kernel:node=2": "resident",
	} {
		r := run(t, simulated("hgx-h100:3", strings.Fields(faults)...), "16", "21")
		for _, test := range r.Tests {
			if kernelsOf(test) != want {
				t.Errorf("%s: %s used %q, want %q", faults, test.Name, kernelsOf(test), want)
			}
		}
	}
}

func TestPinningAKernel(t *testing.T) {
	o := simulated("hgx-h100", "slow-kernel")
	o.Kernel = "stride"
	r := run(t, o, "21", "device_local_copy_tma")
	if kernelsOf(r.Tests[0]) != "stride" || !near(r.Tests[0].Summary.Max, 0.9*370) {
		t.Errorf("%s: %+v", kernelsOf(r.Tests[0]), r.Tests[0].Summary)
	}
	if r.Tests[1].Status != report.Skipped || !strings.Contains(r.Tests[1].Reason, "bulk-4x8k") {
		t.Errorf("where it does not apply: %s with %s (%s)", r.Tests[1].Status, kernelsOf(r.Tests[1]), r.Tests[1].Reason)
	}

	o.Kernel = "stride-nvlink"
	r = run(t, o, "21", "5")
	skipped := r.Tests[0].Status == report.Skipped && strings.Contains(r.Tests[0].Reason, "compute capability 10.0")
	if !skipped || r.Tests[1].Status != report.Measured {
		t.Errorf("a variant that cannot run: %s (%s), and %s", r.Tests[0].Status, r.Tests[0].Reason, r.Tests[1].Status)
	}

	o.Kernel = "fastest"
	_, err := bench.Run(t.Context(), o)
	if !errors.Is(err, bench.ErrUsage) || !strings.Contains(err.Error(), "stride, resident") {
		t.Errorf("an unknown variant: %v", err)
	}
}

func TestAPinnedKernelIsNeverReplaced(t *testing.T) {
	for _, kernel := range machine.Kernels() {
		o := simulated("gb200")
		o.Kernel = string(kernel)
		o.Devices = []string{"0-1"}
		used := cells(run(t, o), func(c report.Cell) bool { return c.Kernel != "" })
		other := slices.IndexFunc(used, func(c report.Cell) bool { return c.Kernel != o.Kernel })
		if len(used) == 0 || other >= 0 {
			t.Errorf("--kernel %s: %d cells used a variant, and number %d another", kernel, len(used), other)
		}
	}
}

func TestAKernelThatNoSelectedTestCanUseIsRefused(t *testing.T) {
	for _, c := range []struct {
		kernel, want     string
		tests, transfers []string
	}{
		{kernel: "stride", tests: []string{"0", "32", "host_memcpy", "*broadcast*", "network_*"}, want: "no kernel variants"},
		{kernel: "stride", transfers: []string{"gpu0->gpu1"}, want: "no kernel variants"},
		{kernel: "tile-8k", tests: []string{"0", "16"}, want: "choose from stride, resident, stride-nvlink"},
		{kernel: "bulk-tile", tests: []string{"device_to_device_memcpy_*_tma"}, want: "choose from bulk-4x8k"},
		{kernel: "tile-8k", transfers: []string{"gpu0->gpu1:sm"}, want: "choose from stride"},
	} {
		o := simulated("hgx-h100")
		o.Kernel = c.kernel
		o.Tests = c.tests
		o.Transfers = c.transfers
		_, err := bench.Run(t.Context(), o)
		if !errors.Is(err, bench.ErrUsage) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// Without verification the test itself cannot see the wrong data, so only the trial can have.
func TestWrongDataInATrialIsNotLost(t *testing.T) {
	o := simulated("h100", "corrupt")
	o.SkipVerification = true
	c := run(t, o, "16").Tests[0].Cells[0]
	if c.Status != report.Failed || !strings.Contains(c.Reason, "in a trial of the kernel variant stride") {
		t.Errorf("%+v", c)
	}
}

// BenchmarkChoosingKernels reports the simulated time that the trials add to the tests of loads and stores.
func BenchmarkChoosingKernels(b *testing.B) {
	for _, machine := range []string{"h100", "hgx-h100", "pcie-4gpu", "gb200:2"} {
		b.Run(machine, func(b *testing.B) {
			var added float64
			for b.Loop() {
				o := simulated(machine)
				added = run(b, o, "*_sm").DurationS
				o.Kernel = "stride"
				added -= run(b, o, "*_sm").DurationS
			}
			b.ReportMetric(added, "simulated-s")
		})
	}
}
