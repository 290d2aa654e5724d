package hardware

import (
	"errors"

	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/machine/host"
	"gpubw/bench/report"
	"gpubw/cuda"
)

// A hostMemory implements machine.Memory.
type hostMemory struct {
	b       []byte
	workers host.Workers
	pinned  bool
	free    func() error
	// noReserved says why it is not in reserved huge pages.
	noReserved report.PoolRefusal
}

// AllocHost implements machine.Machine.
func (m *Machine) AllocHost(r machine.HostRequest) (machine.Memory, report.Buffer, error) {
	h, err := m.allocHost(r)
	if err != nil {
		return nil, report.Buffer{}, err
	}
	buffer := m.system.Locate(h.b)
	buffer.NoReserved = h.noReserved
	if r.NUMA != machine.AnyNode {
		buffer.Wanted = &r.NUMA
	}
	only := m.onlyNUMANode()
	if only != nil {
		buffer.NUMA = only
	}
	return h, buffer, nil
}

// allocHost takes the driver's own pinned memory, as most programs do, unless huge
// pages are asked for: those it maps itself and registers.
func (m *Machine) allocHost(r machine.HostRequest) (*hostMemory, error) {
	workers := m.system.Workers(r.NUMA)
	g, pinned := r.PinnedBy.(*gpu)
	switch {
	case !pinned:
		return m.allocPageable(workers, r)
	case r.Huge:
		return setupCall(g, func() (*hostMemory, error) { return g.registerHuge(workers, r.Bytes) })
	}
	return setupCall(g, func() (*hostMemory, error) { return g.allocPinned(workers, r.Bytes) })
}

func (m *Machine) allocPageable(workers host.Workers, r machine.HostRequest) (*hostMemory, error) {
	block, err := workers.Take(r.Bytes, r.Huge)
	if err != nil {
		return nil, err
	}
	free := func() error {
		if m.abandoned.Load() {
			return nil // an abandoned copy may still write to it
		}
		return block.Free()
	}
	return &hostMemory{b: block.Bytes, workers: workers, free: free, noReserved: block.NoReserved}, nil
}

func (g *gpu) allocPinned(workers host.Workers, bytes int64) (*hostMemory, error) {
	err := g.m.system.CheckRoom(bytes)
	if err != nil {
		return nil, err
	}
	var b []byte
	workers.Do(func() { b, err = g.context.AllocHost(bytes) })
	if err != nil {
		return nil, pinError(err)
	}
	return g.pinnedMemory(b, workers, func() error { return g.context.FreeHost(b) }), nil
}

func (g *gpu) registerHuge(workers host.Workers, bytes int64) (*hostMemory, error) {
	block, err := workers.Take(bytes, true)
	if err != nil {
		return nil, err
	}
	b := block.Bytes
	err = g.context.Register(b)
	if err != nil {
		return nil, errors.Join(pinError(err), block.Free())
	}
	h := g.pinnedMemory(b, workers, func() error { return errors.Join(g.context.Unregister(b), block.Free()) })
	h.noReserved = block.NoReserved
	return h, nil
}

func (g *gpu) pinnedMemory(b []byte, workers host.Workers, free func() error) *hostMemory {
	return &hostMemory{b: b, workers: workers, pinned: true, free: func() error { return g.release(free) }}
}

// Node implements machine.Movable.
func (h *hostMemory) Node() (node *int, strayShare float64) { return host.This().NodeOf(h.b) }

func (h *hostMemory) size() int64 { return int64(len(h.b)) }

func (h *hostMemory) address(g *gpu, engine report.Engine) (cuda.Ptr, error) {
	switch {
	case engine == report.EngineCE:
		return cuda.HostAddress(h.b), nil
	case !h.pinned:
		return 0, errors.New("a kernel cannot address pageable memory")
	}
	return g.context.DeviceAddress(h.b)
}

// slice returns a range of the memory.
func (h *hostMemory) slice(offset, bytes int64) ([]byte, error) {
	if err := checkBounds(machine.Region{Memory: h, Offset: offset}, bytes); err != nil {
		return nil, err
	}
	return h.b[offset : offset+bytes], nil
}

func (h *hostMemory) Fill(offset, bytes int64, p machine.Pattern) error {
	b, err := h.slice(offset, bytes)
	if err != nil {
		return err
	}
	h.workers.Fill(b, p)
	return nil
}

func (h *hostMemory) Chain(offset int64, lines int, p machine.Pattern) error {
	b, err := h.slice(offset, int64(lines)*machine.LineBytes)
	if err != nil {
		return err
	}
	h.workers.Chain(b, lines, p)
	if h.pinned {
		h.workers.Evict(b)
	}
	return nil
}

func (h *hostMemory) Verify(offset int64, w machine.Walk, p machine.Pattern) (*report.Mismatch, error) {
	b, err := h.slice(offset, w.Extent())
	if err != nil {
		return nil, err
	}
	return h.workers.Verify(b, w, p), nil
}

func (h *hostMemory) Export() (machine.Handle, error) {
	return machine.Handle{}, errors.New("host memory cannot be exported")
}

func (h *hostMemory) Free() error {
	if h.b == nil {
		return errFreed
	}
	h.b = nil
	return h.free()
}
