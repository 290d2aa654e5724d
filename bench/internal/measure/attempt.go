package measure

import (
	"cmp"
	"slices"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/plan"
	"gpubw/bench/internal/sampling"
	"gpubw/bench/report"
)

// An attempt is one pass over the measurements of a batch that have no result yet.
type attempt struct {
	*TestRun
	transport transport
	batch     plan.Batch
	// all has every transfer of the batch, by id, and active those of this attempt's measurements.
	all, active []*transfer
	// sampled has an entry for each measurement that can be made, and only on the root.
	sampled map[int]*sampledMeasurement
	// landed maps a GPU to the host memory that its buffers really are in.
	landed map[report.Place]report.Place
	// unexplained is set when this rank has lost all its GPUs, and cannot tell which was at fault.
	unexplained *failure
}

// A decision is the root's answer to the ranks' statuses.
type decision struct {
	// Statuses holds those that every rank needs.
	Statuses []status `json:",omitempty"`
	// Bursts has one for each transfer of the batch, and is empty when sampling is over.
	Bursts []sampling.Burst `json:",omitempty"`
}

// measure measures a batch. It returns no results if the group is stopping, and nil ones except on the root.
func (r *TestRun) measure(batch plan.Batch) ([]*result, error) {
	var all []*transfer
	for i, m := range batch {
		for _, t := range m.Transfers {
			all = append(all, &transfer{Transfer: t, id: len(all), measurement: i, kernel: r.kernelFor(m, t)})
		}
	}
	results := make([]*result, len(batch))
	// A measurement that loses a transfer on the way is made again without it. Lost transfers stay lost, so this ends.
	for active := all; len(active) > 0; {
		a := &attempt{
			TestRun:   r,
			transport: r.newTransport(all),
			batch:     batch,
			all:       all,
			active:    active,
			landed:    map[report.Place]report.Place{},
		}
		spoiled, err := a.run()
		if err != nil || r.group.Stopping() {
			return nil, err
		}
		for _, t := range active {
			t.copies = 0
			if r.group.IsRoot() && results[t.measurement] == nil && !spoiled[t.measurement] {
				results[t.measurement] = a.result(t.measurement)
			}
			t.via = nil
		}
		active = filter(active, func(t *transfer) bool { return spoiled[t.measurement] })
	}
	return results, nil
}

func filter(transfers []*transfer, keep func(*transfer) bool) []*transfer {
	var kept []*transfer
	for _, t := range transfers {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

// run makes the attempt, and returns the measurements that lost a transfer on the way.
func (a *attempt) run() (spoiled map[int]bool, err error) {
	prepared, err := a.exchange("prepare", a.prepare(), func(all []status) decision {
		a.startSampling()
		return decision{Statuses: all, Bursts: a.nextBursts()}
	})
	if err != nil {
		return nil, err
	}
	started := a.running()
	unconnected := a.transport.connect(started, prepared.Statuses)
	if err := a.sample(prepared.Bursts, unconnected); err != nil || a.group.Stopping() {
		return nil, err
	}
	_, err = a.exchange("verify", a.verify(), func(all []status) decision {
		return decision{Statuses: slices.DeleteFunc(all, func(s status) bool { return s.Failure == nil })}
	})
	if err != nil {
		return nil, err
	}
	a.transport.finish()
	spoiled = map[int]bool{}
	for _, t := range started {
		if t.failure.spoilsLoad() {
			spoiled[t.measurement] = true
		}
	}
	a.forgetWaitsBehindDead(started)
	a.rememberHung()
	return spoiled, nil
}

// forgetWaitsBehindDead clears the timeouts of transfers whose initiator also had one with a GPU that has turned out to
// be dead. They may only have waited behind it for an engine or a queue, and the next attempt will show.
func (a *attempt) forgetWaitsBehindDead(started []*transfer) {
	heldUp := map[report.Place]bool{}
	for _, t := range started {
		if t.failure.timedOut() && t.failure.Dead {
			heldUp[t.By] = true
		}
	}
	for _, t := range started {
		if t.failure.timedOut() && !t.failure.Dead && heldUp[t.By] {
			t.failure = nil
		}
	}
}

// prepare prepares the transfers that this rank knows nothing against.
func (a *attempt) prepare() []status {
	var statuses []status
	var usable []*transfer
	for _, t := range a.running() {
		known := a.knownFailure(t)
		statuses = appendFailure(statuses, t, known)
		if known == nil {
			usable = append(usable, t)
		}
	}
	return append(statuses, a.transport.prepare(usable)...)
}

// sample runs bursts until the root has enough. The transfers that this rank could not connect sit out the first
// burst, whose exchange tells the other ranks of them.
func (a *attempt) sample(plans []sampling.Burst, unconnected []status) error {
	start := func() error { return cluster.Barrier(a.group, a.name+": start") }
	for len(plans) > 0 && !a.group.Stopping() {
		var bursts []burst
		for _, t := range a.active {
			failed := slices.ContainsFunc(unconnected, func(s status) bool { return s.Transfer == t.id })
			if plans[t.id].Samples > 0 && !failed {
				bursts = append(bursts, burst{transfer: t, plan: plans[t.id]})
			}
		}
		timed, err := a.transport.run(bursts, start)
		if err != nil {
			return err
		}
		for _, t := range a.active {
			t.copies += plans[t.id].TotalCopies()
		}
		next, err := a.exchange("time", append(unconnected, timed...), a.decideAfterBurst)
		if err != nil {
			return err
		}
		plans = next.Bursts
		unconnected = nil
	}
	return nil
}

// verify checks what arrived, and probes this rank's GPUs that had a part in a failure.
func (a *attempt) verify() []status {
	var statuses []status
	if a.verifies {
		statuses = a.transport.verify(filter(a.running(), func(t *transfer) bool { return t.copies > 0 && t.failure == nil }))
	}
	suspect := map[int]bool{}
	for _, s := range statuses {
		suspect[s.Transfer] = s.Failure.suspicious()
	}
	suspects := filter(a.active, func(t *transfer) bool { return suspect[t.id] || t.failure.suspicious() })
	return slices.Concat(statuses, a.probe(suspects), a.transport.carriers(a.running()))
}

// exchange is a collective that passes statuses to the root and its decision to all. The failures in them take
// effect on every rank, on the root before it decides.
func (a *attempt) exchange(step string, mine []status, decide func(all []status) decision) (decision, error) {
	d, err := cluster.Agree(a.group, a.name+": "+step, mine, func(each [][]status) decision {
		all := slices.Concat(each...)
		a.apply(all)
		return decide(all)
	})
	if !a.group.IsRoot() {
		a.apply(d.Statuses)
	}
	return d, err
}

func (a *attempt) apply(statuses []status) {
	for _, s := range statuses {
		t := a.all[s.Transfer]
		a.blocking = a.blocking || s.Timing.Blocking
		t.failure = weightier(t.failure, s.Failure)
		t.via = append(t.via, s.Via...)
		if s.Landed != "" && t.Placement != plan.Exact {
			a.landed[t.By] = cmp.Or(a.landed[t.By], s.Landed)
		}
	}
}

// running lists the attempt's transfers that have not failed, and whose measurement can go on.
func (a *attempt) running() []*transfer {
	incomplete := make([]bool, len(a.batch))
	for _, t := range a.active {
		if t.failure.spoilsLoad() && a.batch[t.measurement].Whole {
			incomplete[t.measurement] = true
		}
	}
	return filter(a.active, func(t *transfer) bool { return !incomplete[t.measurement] && !t.failure.spoilsLoad() })
}

// knownFailure returns what this rank has already learned against a transfer.
func (a *attempt) knownFailure(t *transfer) *failure {
	known := a.runner.hung[t.path()]
	for _, end := range []report.Place{t.Src, t.Dst} {
		if d, ok := a.runner.devices[end]; ok {
			known = weightier(known, d.dead)
		}
	}
	return known
}

// rememberHung keeps later measurements from waiting out the same deadline again.
func (a *attempt) rememberHung() {
	for _, t := range a.active {
		if t.failure.timedOut() {
			a.runner.pool.keepAll = true
		}
		if t.failure.timedOut() && !t.failure.Dead && a.initiates(t) {
			remembered := *t.failure
			remembered.Probed = true
			a.runner.hung[t.path()] = &remembered
		}
	}
}

func (t *transfer) path() path {
	return path{src: t.Src, dst: t.Dst, by: t.By, network: t.Engine.IsNetwork()}
}
