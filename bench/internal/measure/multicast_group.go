package measure

import (
	"cmp"
	"errors"
	"slices"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/plan"
	"gpubw/bench/report"
)

// A multicastGroup is the multicast object that all of a scope's GPUs have joined. It lasts for one test.
type multicastGroup struct {
	scope *plan.Scope
	bytes int64
	// members are this rank's GPUs.
	members []*member
	object  machine.Multicast
	// handle names the object to other ranks, and failure says why the group could not be formed. Both are the same on
	// every rank.
	handle  *machine.Handle
	failure *failure
}

type member struct {
	*device
	// window is the address to broadcast to, and receiver the GPU's memory that broadcasts reach.
	window, receiver machine.Memory
}

// broadcastBytes returns the size of the multicast object that a test needs, which is zero for most.
func broadcastBytes(t plan.Test) int64 {
	var most int64
	for _, batch := range t.Batches {
		var bytes int64
		for _, transfer := range batch[0].Transfers {
			if transfer.Op == machine.Broadcast {
				bytes += transfer.Span
			}
		}
		most = max(most, bytes)
	}
	return most
}

// formMulticastGroup is a collective. Binding memory blocks until every GPU has joined, so each stage starts only when
// all ranks have passed the last.
func (r *TestRun) formMulticastGroup(bytes int64) (*multicastGroup, error) {
	g := &multicastGroup{scope: r.scope, bytes: bytes}
	for _, gpu := range r.scope.GPUs {
		if gpu.Rank == r.runner.rank {
			g.members = append(g.members, &member{device: r.runner.devices[gpu.Place]})
		}
	}
	for _, stage := range []func(*member) error{g.create, g.join, g.bind} {
		var mine status
		mine.Failure = g.each(func(m *member) *failure { return m.failureOf(stage(m)) })
		mine.Handle = g.handle
		agreed, err := cluster.Agree(r.group, r.name+": multicast", mine, firstOfEach)
		g.handle = agreed.Handle
		g.failure = agreed.Failure
		if err != nil || g.failure != nil {
			return g, err
		}
	}
	return g, nil
}

// failureOf describes an error, if there is one, in forming the group. The switches are the node's, so no GPU is blamed
// when the driver cannot set them up.
func (m *member) failureOf(err error) *failure {
	if errors.Is(err, machine.ErrMulticast) {
		return &failure{Cause: report.CodeFabric, Reason: err.Error(), Blame: []report.Place{report.Place(m.place.Node())}}
	}
	return failureAt(err, m.place)
}

func firstOfEach(all []status) status {
	var first status
	for _, s := range all {
		first.Failure = cmp.Or(first.Failure, s.Failure)
		first.Handle = cmp.Or(first.Handle, s.Handle)
	}
	return first
}

// create makes the object on the scope's first GPU.
func (g *multicastGroup) create(m *member) error {
	first := g.scope.GPUs[0]
	if m.place != first.Place {
		return nil
	}
	acrossRanks := slices.ContainsFunc(g.scope.GPUs, func(gpu *plan.GPU) bool { return gpu.Rank != first.Rank })
	var err error
	g.object, err = m.NewMulticast(g.bytes, len(g.scope.GPUs), acrossRanks)
	if err != nil || !acrossRanks {
		return err
	}
	handle, err := g.object.Export()
	g.handle = &handle
	return err
}

func (g *multicastGroup) join(m *member) error {
	if g.object == nil {
		object, err := m.ImportMulticast(*g.handle)
		if err != nil {
			return err
		}
		g.object = object
	}
	return g.object.Join(m.GPU)
}

func (g *multicastGroup) bind(m *member) error {
	var err error
	m.window, m.receiver, err = g.object.Bind(m.GPU)
	return err
}

// each does something for each of this rank's members, until it fails or the group has.
func (g *multicastGroup) each(do func(*member) *failure) *failure {
	if g.failure != nil {
		return g.failure
	}
	for _, m := range g.members {
		if m.dead != nil {
			// Not marked as dead: without this GPU there is no broadcast to go on with.
			return &failure{Skip: m.dead.Skip, Cause: m.dead.Cause, Reason: m.dead.Reason, Blame: m.dead.Blame}
		}
		f := do(m)
		if f != nil {
			return f
		}
	}
	return nil
}

func (g *multicastGroup) member(place report.Place) *member {
	return g.members[slices.IndexFunc(g.members, func(m *member) bool { return m.place == place })]
}

func (g *multicastGroup) close() error {
	if g.object == nil {
		return nil
	}
	return g.object.Close()
}
