package bench_test

import (
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"gpubw/bench"
	"gpubw/bench/report"
)

// BenchmarkSimulated reports how long runs would take by the simulator's clock, beside the time and the memory that
// simulating them takes. A case without tests is a check.
func BenchmarkSimulated(b *testing.B) {
	pairwise := []string{"multinode_device_to_device_memcpy_read_ce"}
	for _, c := range []struct {
		name, machine string
		tests         []string
	}{
		{name: "check", machine: "h100"},
		{name: "check", machine: "hgx-h100"},
		{name: "check", machine: "gb200:18"},
		{name: "check", machine: "gb200:18x4"},
		{name: "check", machine: "hgx-h100:64"},
		{name: "check", machine: "hgx-h100:640"},
		{name: "shared", machine: "h100", tests: nvbandwidthNodeTests()},
		{name: "shared", machine: "hgx-h100", tests: nvbandwidthNodeTests()},
		{name: "shared", machine: "hgx-h100:16", tests: nvbandwidthNodeTests()},
		{name: "shared", machine: "hgx-h100:160", tests: nvbandwidthNodeTests()},
		{name: "pairs", machine: "gb200:18", tests: pairwise},
		{name: "pairs", machine: "gb200:18x4", tests: pairwise},
		{name: "pairs", machine: "gb200:36", tests: pairwise},
		{name: "pairs", machine: "gb200:72", tests: pairwise},
	} {
		b.Run(c.name+"/"+c.machine, func(b *testing.B) {
			resetPeakMemory(b)
			before := bench.CPUTime(b)
			var r *report.Report
			for b.Loop() {
				if c.tests == nil {
					r = check(b, simulated(c.machine))
				} else {
					r = run(b, simulated(c.machine), c.tests...)
				}
			}
			node := r.Nodes[0]
			b.ReportMetric(r.DurationS, "simulated-s")
			b.ReportMetric((bench.CPUTime(b)-before).Seconds()/float64(b.N), "CPU-s")
			b.ReportMetric(peakMemoryBytes(b)/1e6, "peak-MB")
			b.ReportMetric(float64(node.PinnedBytes>>20)/float64(len(node.GPUs)), "pinned-MiB/GPU")
		})
	}
}

// resetPeakMemory has the kernel count this process's peak resident memory afresh.
func resetPeakMemory(b *testing.B) {
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatal(err)
	}
}

func peakMemoryBytes(b *testing.B) float64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	number, _, _ := strings.Cut(rest, "kB")
	kib, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		b.Fatal(err)
	}
	return kib * 1024
}
