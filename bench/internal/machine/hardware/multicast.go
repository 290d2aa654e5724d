package hardware

import (
	"errors"
	"slices"

	"gpubw/bench/internal/machine"
	"gpubw/cuda"
)

// A multicast implements machine.Multicast.
type multicast struct {
	g      *gpu // that made or imported it
	object cuda.Allocation
	fabric bool
	// undo holds what Close must do, in the order that it was done.
	undo []func() error
}

func (g *gpu) NewMulticast(bytes int64, members int, fabric bool) (machine.Multicast, error) {
	return g.multicast(fabric, func() (cuda.Allocation, error) {
		return g.context.CreateMulticast(bytes, members, fabric)
	})
}

func (g *gpu) ImportMulticast(h machine.Handle) (machine.Multicast, error) {
	return g.multicast(true, func() (cuda.Allocation, error) { return g.openFabricHandle(h) })
}

func (g *gpu) multicast(fabric bool, create func() (cuda.Allocation, error)) (machine.Multicast, error) {
	m := &multicast{g: g, fabric: fabric}
	object, err := setupCall(g, func() (cuda.Allocation, error) {
		object, err := create()
		return object, m.refusal(err)
	})
	if err != nil {
		return nil, err
	}
	m.object = object
	m.undo = append(m.undo, func() error { return g.release(object.Release) })
	return m, nil
}

// refusal marks an error that is about the system's set-up.
func (m *multicast) refusal(err error) error {
	if m.fabric {
		err = fabricError(err)
	}
	return multicastError(err)
}

func (m *multicast) Export() (machine.Handle, error) {
	return setupCall(m.g, func() (machine.Handle, error) { return exportFabric(m.object) })
}

func (m *multicast) Join(member machine.GPU) error {
	g := member.(*gpu)
	return g.setup(func() error { return m.refusal(g.context.Join(m.object)) })
}

func (m *multicast) Bind(member machine.GPU) (window, receiver machine.Memory, err error) {
	g := member.(*gpu)
	receiver, err = m.bindReceiver(g)
	if err != nil {
		return nil, nil, err
	}
	window, err = setupCall(g, func() (machine.Memory, error) { return m.mapWindow(g) })
	if err != nil {
		return nil, nil, err
	}
	m.undo = append(m.undo, window.Free)
	return window, receiver, nil
}

// bindReceiver makes the memory in which a member receives broadcasts.
func (m *multicast) bindReceiver(g *gpu) (machine.Memory, error) {
	backing, err := setupCall(g, func() (cuda.Allocation, error) {
		// A shared multicast object takes only memory that could be shared too.
		backing, err := g.context.Create(m.object.Bytes, m.fabric)
		return backing, m.refusal(err)
	})
	if err != nil {
		return nil, err
	}
	receiver, err := setupCall(g, func() (machine.Memory, error) { return g.adopt(backing, m.object.Bytes, false) })
	if err != nil {
		return nil, err
	}
	m.undo = append(m.undo, receiver.Free)

	if err := g.setup(func() error { return m.refusal(g.context.Bind(m.object, backing)) }); err != nil {
		return nil, err
	}
	unbind := func() error { return g.context.Unbind(m.object) }
	m.undo = append(m.undo, func() error { return g.release(unbind) })
	return receiver, nil
}

// mapWindow gives a member the address that it broadcasts to.
func (m *multicast) mapWindow(g *gpu) (*deviceMemory, error) {
	ptr, err := g.context.Map(m.object)
	if err != nil {
		return nil, m.refusal(err)
	}
	free := func() error { return g.context.Unmap(ptr, m.object) }
	return &deviceMemory{g: g, ptr: ptr, bytes: m.object.Bytes, foreign: true, free: free}, nil
}

func (m *multicast) Close() error {
	var errs []error
	for _, undo := range slices.Backward(m.undo) {
		errs = append(errs, undo())
	}
	m.undo = nil
	return errors.Join(errs...)
}
