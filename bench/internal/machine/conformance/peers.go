package conformance

import (
	"errors"
	"fmt"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

func (r *rig) needPeer() device {
	if r.peer == nil {
		r.skipIf("it needs a second GPU with peer access")
	}
	return *r.peer
}

// mustUnlessRefused is must, but skips the check if the system is not set up for a feature.
func (r *rig) mustUnlessRefused(err error) {
	if errors.Is(err, machine.ErrUnsupported) || errors.Is(err, machine.ErrIMEX) || errors.Is(err, machine.ErrMulticast) {
		r.end(Skipped, err)
	}
	r.must(err)
}

func peers(r *rig) {
	peer := r.needPeer()
	near := r.onGPU(2 << 20)
	far := r.alloc(peer, 2<<20)
	// Access can be given back and had again, and neither call minds being repeated.
	r.mustUnlessRefused(r.gpu.EnablePeer(peer.GPU))
	r.later(func() error { return r.gpu.DisablePeer(peer.GPU) })
	r.must(r.gpu.DisablePeer(peer.GPU))
	r.must(r.gpu.DisablePeer(peer.GPU))
	r.must(r.gpu.EnablePeer(peer.GPU))
	r.must(r.gpu.EnablePeer(peer.GPU))
	for _, by := range r.peerMovers() {
		r.copyArrives(by, near, far, walk(1<<20+7, 1, 0, 2), 1)
		r.copyArrives(by, far, near, walk(1000, 9, 0, 9), 1)
	}
}

// peerMovers lists every way in which the GPU can copy to a peer.
func (r *rig) peerMovers() []mover {
	movers := []mover{byCopyEngine}
	for _, engine := range r.engines() {
		for _, k := range machine.Candidates(machine.Copy, engine, false) {
			if r.gpu.CannotRun(k) == "" {
				movers = append(movers, mover{engine: engine, kernel: k})
			}
		}
	}
	return movers
}

func multicast(r *rig) {
	const size = 1 << 20
	peer := r.needPeer()
	r.skipIf(r.gpu.NoKernels())
	if !r.gpu.info.Multicast || !peer.info.Multicast {
		r.skipIf("it needs GPUs with multicast")
	}
	group, err := r.gpu.NewMulticast(size, 2, false)
	r.mustUnlessRefused(err)
	r.later(group.Close)
	r.mustUnlessRefused(group.Join(r.gpu.GPU))
	r.mustUnlessRefused(group.Join(peer.GPU))
	window, near := r.bind(group, r.gpu)
	_, far := r.bind(group, peer)
	const offset = 2 * machine.Alignment
	r.broadcastArrives(window.at(offset), walk(100_004, 3, 0, 3), near.at(offset), far.at(offset))
}

// bind returns a member's window and receiver, which the group frees.
func (r *rig) bind(group machine.Multicast, member device) (window, receiver buffer) {
	var err error
	window.Memory, receiver.Memory, err = group.Bind(member.GPU)
	r.mustUnlessRefused(err)
	receiver.name = fmt.Sprintf("gpu%d", member.info.Index)
	return window, receiver
}

func (r *rig) broadcastArrives(window buffer, w machine.Walk, receivers ...buffer) {
	src := r.onGPU(w.Extent())
	p := r.pattern()
	r.fill(src, w.Extent(), p)
	// Memory may still hold the same pattern from an earlier check.
	for _, receiver := range receivers {
		r.fill(receiver, w.Extent(), p.Inverse())
	}
	r.do(mover{engine: report.EngineSM}.work(machine.Broadcast, src, window, w))
	for _, receiver := range receivers {
		r.expect(receiver, w, p, "a broadcast to "+receiver.name)
	}
}
