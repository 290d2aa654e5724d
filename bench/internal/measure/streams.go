package measure

import (
	"errors"
	"fmt"
	"time"

	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/plan"
	"gpubw/bench/internal/sampling"
	"gpubw/bench/report"
)

const (
	// gatedCalls is the most that may be queued on one GPU behind closed gates. Beyond some such number the driver
	// makes the caller wait for room.
	gatedCalls = 128
	// gateTime stays under the watchdog of a GPU that drives a display.
	gateTime = time.Second
	noGate   = 0
	// mostExpiries is how many gates in a row may give up before none is used.
	mostExpiries = 3
	// mostWrongTimes is how many of a transfer's bursts may have impossible device times before it is skipped.
	mostWrongTimes = 8
	// clockSlack is more than the resolution of the host's clock and of the GPU's.
	clockSlack = 20 * time.Microsecond
	// tracedCopyTime is the shortest copy that gets a span of its own in a trace. A timestamp takes a microsecond or
	// two, which is under 1 % of it.
	tracedCopyTime = 200 * time.Microsecond
)

var errEventClock = errors.New("the GPU's event times disagree with the host's clock; gpubw selftest shows how")

// streams is the transport that queues work on GPU streams behind gates, and times it by the GPU's events.
type streams struct{ oneSided }

func (streams) describe(m *plan.Measurement, transfers []*transfer) []sampling.Transfer {
	onGPU := map[report.Place]int{}
	for _, t := range transfers {
		onGPU[t.By]++
	}
	inTurn := m.IsOneGPUsCopyEngineTotal()
	described := make([]sampling.Transfer, len(transfers))
	for i, t := range transfers {
		described[i] = describeCopies(t)
		described[i].Queue = queueOf(t, onGPU[t.By])
		described[i].MayTakeTurns = inTurn
	}
	return described
}

// queueOf returns a transfer's part of the room behind its GPU's gates, which so many transfers share.
func queueOf(t *transfer, sharing int) sampling.Queue {
	q := sampling.Queue{Room: gatedCalls / sharing}
	switch {
	case t.Engine == report.EngineCE:
		q.CallsPerCopy = 1
	case t.Op == machine.Chase:
		q.CallsPerPart = machine.ChaseLegs
	default:
		q.CallsPerPart = 1
	}
	return q
}

func (s streams) mostCopiesInCall(b burst) int {
	switch {
	case b.Engine != report.EngineCE:
		return sampling.MostCopies
	case s.runner.settings.Trace && b.plan.CopyTime >= tracedCopyTime:
		return 1
	}
	return gatedCalls
}

func (s streams) run(bursts []burst, start func() error) ([]status, error) {
	r := s.runner
	mine := s.layOut(bursts, s.mostCopiesInCall)
	ungated := s.queueBehindGates(mine)
	flush(mine)
	err := start()
	started := r.machine.Now()
	for _, q := range mine {
		q.stream.Release()
	}
	if err != nil {
		return nil, err
	}
	for _, q := range ungated {
		if q.err == nil {
			q.err = q.stream.Begin(noGate)
		}
	}
	s.queueRest(mine)
	flush(mine)
	looks := s.startLooks(mine)
	for _, q := range mine {
		if q.err == nil {
			q.err = q.stream.Wait(started + q.timeLimit)
		}
	}
	hostTime := r.machine.Now() - started
	expired := false
	for _, q := range mine {
		if q.err == nil {
			gaveUp := q.collect(hostTime)
			expired = expired || gaveUp
		}
	}
	s.finishLooks(looks)
	var statuses []status
	for _, q := range mine {
		concluded := s.conclude(q, started)
		concluded.Timing.Blocking = r.gates.ungated != "" && q.Engine != report.EngineCE
		statuses = append(statuses, concluded)
	}
	r.gates.record(expired)
	return statuses, nil
}

// queueBehindGates closes a gate on each stream and queues what fits behind it. It returns the bursts that got none.
func (s streams) queueBehindGates(mine []*queuedBurst) (ungated []*queuedBurst) {
	var gated []*queuedBurst
	onGPU := map[report.Place]int{}
	for _, q := range mine {
		onGPU[q.By]++
		if s.closeGate(q) {
			gated = append(gated, q)
		} else {
			ungated = append(ungated, q)
		}
	}
	for _, q := range gated {
		queue := queueOf(q.transfer, onGPU[q.By])
		for room := queue.Room; q.hasMore(); {
			room -= queue.Calls(q.calls[q.queued].walk.Count)
			if room < 0 {
				break
			}
			q.queueNext(s.runner.machine)
		}
	}
	return ungated
}

// closeGate begins a burst behind a gate. It returns false where there can be none.
func (s streams) closeGate(q *queuedBurst) bool {
	gates := &s.runner.gates
	if gates.ungated != "" || q.device.NoKernels() != "" {
		return false
	}
	err := q.stream.Begin(gateTime)
	if errors.Is(err, machine.ErrLaunchBlocks) {
		gates.ungated = err.Error()
		return false
	}
	q.err = err
	return true
}

// queueRest queues what had no gate or no room behind it, one call of each burst in turn.
func (s streams) queueRest(mine []*queuedBurst) {
	for more := true; more; {
		more = false
		for _, q := range mine {
			if q.hasMore() {
				q.queueNext(s.runner.machine)
				more = true
			}
		}
	}
}

// collect reads the device's times of a burst that is over. By the host's clock, it cannot have taken longer than
// hostTime. It reports whether the gate gave up.
func (q *queuedBurst) collect(hostTime time.Duration) (expired bool) {
	timing, err := q.stream.Collect()
	if err != nil {
		q.err = err
		return false
	}
	q.sum = timing.Sum
	for i := range q.calls {
		q.calls[i].ran = sampling.Interval{Start: timing.Marks[i], End: timing.Marks[i+1]}
	}
	q.untrusted = timing.Expired || !q.timesFit(hostTime)
	if q.untrusted && !timing.Expired {
		q.wrongTimes++
	}
	if q.wrongTimes >= mostWrongTimes {
		q.err = errEventClock
	}
	return timing.Expired
}

// timesFit reports whether the device's times of a burst can be right.
func (q *queuedBurst) timesFit(hostTime time.Duration) bool {
	for _, c := range q.calls {
		if c.ran.End < c.ran.Start || c.sample && c.ran.End == c.ran.Start {
			return false
		}
	}
	deviceTime := q.calls[len(q.calls)-1].ran.End - q.calls[0].ran.Start
	return deviceTime > 0 && deviceTime <= hostTime+hostTime/100+clockSlack
}

// gateHistory is what a rank has learned about gates.
type gateHistory struct {
	// ungated says why work is no longer queued behind a gate.
	ungated string
	// expiries counts the latest bursts in a row in which a gate gave up.
	expiries int
}

func (g *gateHistory) record(expired bool) {
	if !expired {
		g.expiries = 0
		return
	}
	g.expiries++
	if g.expiries >= mostExpiries && g.ungated == "" {
		g.ungated = fmt.Sprintf("%d gates in a row timed out before the work behind them was queued", mostExpiries)
	}
}
