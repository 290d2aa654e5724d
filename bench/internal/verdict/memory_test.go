package verdict

import (
	"testing"

	"gpubw/bench/report"
)

// A reading from memory that is partly on the other socket must not send the GPU back.
func TestASplitBufferExplainsALowerReading(t *testing.T) {
	for strayShare, want := range map[float64]string{0: "fail slow [a/gpu1]", 0.4: "warn numa [a]"} {
		r := machine(55, 55, 55)
		n := &r.Nodes[0]
		n.NUMA = []report.NUMANode{{Index: 0, CPUs: 64, MemoryBytes: 1}, {Index: 1, CPUs: 64, MemoryBytes: 1}}
		for i, numa := range []int{0, 1, 0} {
			n.GPUs[i].NUMA = &numa
		}
		n.Buffers = []report.Buffer{{Bytes: 1, Wanted: new(1), NUMA: new(1), StrayShare: strayShare}}
		r.Tests[0].Cells[1].Src = "a/host1"
		r.Tests[0].Cells[1].Value = 40
		got := summarize(judged(r))
		if got != want {
			t.Errorf("with %v astray: got %q, want %q", strayShare, got, want)
		}
	}
}
