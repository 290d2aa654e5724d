package measure

import (
	"slices"

	"gpubw/bench/internal/sampling"
)

// This file is the root's part of an attempt: it passes between the samplers and the ranks.

// A sampledMeasurement is a measurement's sampler, and the transfers that it knows by their order here.
type sampledMeasurement struct {
	sampler
	transfers []*transfer
}

// A sampler is a sampling.Sampler or a sampling.Load.
type sampler interface {
	Next() []sampling.Burst
	Absorb([]sampling.Timing)
	Readings() []sampling.Reading
	Overlap() *float64
}

func newSampler(rule sampling.Rule, transfers []sampling.Transfer, series [][]int) sampler {
	if rule.LoadTime > 0 {
		return sampling.NewLoad(rule, transfers, series)
	}
	return sampling.New(rule, transfers, series)
}

func (a *attempt) startSampling() {
	a.sampled = map[int]*sampledMeasurement{}
	for _, t := range a.running() {
		if a.sampled[t.measurement] == nil {
			a.sampled[t.measurement] = &sampledMeasurement{}
		}
		a.sampled[t.measurement].transfers = append(a.sampled[t.measurement].transfers, t)
	}
	firstID := 0
	for i, m := range a.batch {
		if s, ok := a.sampled[i]; ok {
			series := renumber(m.Series, firstID, s.transfers)
			s.sampler = newSampler(a.rule, a.transport.describe(m, s.transfers), series)
		}
		firstID += len(m.Transfers)
	}
}

// renumber returns a measurement's series as indices into those of its transfers that are running. The measurement's
// first transfer has firstID.
func renumber(series [][]int, firstID int, running []*transfer) [][]int {
	indices := map[int]int{}
	for i, t := range running {
		indices[t.id-firstID] = i
	}
	renumbered := make([][]int, len(series))
	for i, transfers := range series {
		for _, planned := range transfers {
			if index, ok := indices[planned]; ok {
				renumbered[i] = append(renumbered[i], index)
			}
		}
	}
	return renumbered
}

// nextBursts returns a burst for each transfer of the batch, or nil if no sampler wants more.
func (a *attempt) nextBursts() []sampling.Burst {
	var bursts []sampling.Burst
	for _, s := range a.sampled {
		for i, next := range s.Next() {
			if bursts == nil {
				bursts = make([]sampling.Burst, len(a.all))
			}
			bursts[s.transfers[i].id] = next
		}
	}
	return bursts
}

func (a *attempt) decideAfterBurst(statuses []status) decision {
	byID := make([]sampling.Timing, len(a.all))
	for _, s := range statuses {
		if s.Timing.Parts != nil {
			byID[s.Transfer] = s.Timing
		}
	}
	a.runner.loaded += sampling.Span(byID)
	for _, s := range a.sampled {
		timings := make([]sampling.Timing, len(s.transfers))
		for i, t := range s.transfers {
			timings[i] = byID[t.id]
		}
		s.Absorb(timings)
	}
	forAll := slices.DeleteFunc(statuses, func(s status) bool { return s.Failure == nil && !s.Timing.Blocking })
	return decision{Statuses: forAll, Bursts: a.nextBursts()}
}

func (a *attempt) result(measurement int) *result {
	r := &result{readings: make([]sampling.Reading, len(a.batch[measurement].Series)), landed: a.landed}
	for _, t := range a.active {
		if t.measurement == measurement {
			r.failures = append(r.failures, t.failure)
			r.via = append(r.via, t.via)
		}
	}
	s, sampled := a.sampled[measurement]
	if sampled && !slices.ContainsFunc(r.failures, (*failure).voids) {
		r.readings = s.Readings()
		r.overlap = s.Overlap()
	}
	return r
}
