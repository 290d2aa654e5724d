package conformance

import (
	"errors"

	"gpubw/bench/internal/machine"
)

// nvmlAnswers looks at the GPU as a measurement does, keeping it at work until the answer comes.
func nvmlAnswers(r *rig) {
	const size = 16 << 20
	work := byCopyEngine.work(machine.Copy, r.onGPU(size), r.onGPU(size), walk(size, 1, 0, 16))
	look := r.gpu.Observe()
	for done := false; !done; {
		r.do(work)
		_, done = look()
	}
	if r.m.Health(r.gpu.info.Index).NVMLHung {
		r.end(Unchecked, errors.New("a call to NVML never returned; look for Xid errors in dmesg"))
	}
	r.skipIf(r.m.Inventory().Node.NoNVML)
}
