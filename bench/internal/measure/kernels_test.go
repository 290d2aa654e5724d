package measure

import (
	"testing"

	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/plan"
	"gpubw/bench/report"
)

func TestBothDirectionsOfAGPUUseOneVariant(t *testing.T) {
	const gpu, host report.Place = "n/gpu0", "n/host0"
	scope := plan.NodeScope(&plan.Node{Node: report.Node{Name: "n", GPUs: []report.GPU{{}}}}, plan.Request{})
	in := plan.Transfer{Op: machine.Copy, Engine: report.EngineSM, Src: host, Dst: gpu, By: gpu}
	out := plan.Transfer{Op: machine.Copy, Engine: report.EngineSM, Src: gpu, Dst: host, By: gpu}
	both := &plan.Measurement{Transfers: []plan.Transfer{in, out}}
	alone := &plan.Measurement{Transfers: []plan.Transfer{in}}
	for forOut, want := range map[machine.Kernel]machine.Kernel{
		"":                           machine.KernelStride,
		machine.KernelResident:       machine.KernelResident,
		machine.KernelResidentNVLink: machine.KernelStride,
	} {
		r := &TestRun{runner: New(nil, 0, Settings{}), scope: scope}
		r.runner.UseKernels([]Choice{
			{Kind: scope.KindOf(in), Kernel: machine.KernelResident},
			{Kind: scope.KindOf(out), Kernel: forOut},
		})
		if r.kernelFor(both, in) != want || r.kernelFor(both, out) != want {
			t.Errorf("with %q chosen for the way out: %s and %s, want %s",
				forOut, r.kernelFor(both, in), r.kernelFor(both, out), want)
		}
		if r.kernelFor(alone, in) != machine.KernelResident {
			t.Errorf("one direction alone uses %s", r.kernelFor(alone, in))
		}
	}
}
