package sampling

import (
	"math"
	"slices"
	"time"
)

const (
	// loadBurstTime makes the pauses between bursts a small part of a load. A burst still ends soon after an
	// interrupt, and within its deadline when a link loses most of its rate.
	loadBurstTime = 500 * time.Millisecond
	// leastLoadBurstTime is for the last burst, and for the first ones, which must grow.
	leastLoadBurstTime = 5 * time.Millisecond
)

// A Load takes the place of a Sampler where the aim is to keep transfers running for Rule.LoadTime. It makes long
// bursts in which all end at about the same time. Each burst is one sample of each transfer's own rate.
type Load struct {
	rule      Rule
	transfers []*estimate
	series    [][]int
	samples   [][]float64
	// turns is the number of transfers if they run one after another, and otherwise 1.
	turns int
	// used is the time that the bursts have taken.
	used       time.Duration
	warm, done bool
}

// NewLoad is New for a load. The transfers must not be latencies.
func NewLoad(rule Rule, transfers []Transfer, series [][]int) *Load {
	l := &Load{rule: rule, series: series, samples: make([][]float64, len(series)), turns: 1}
	l.rule.Samples = 0
	for _, t := range transfers {
		l.transfers = append(l.transfers, &estimate{Transfer: t})
	}
	if !slices.ContainsFunc(transfers, func(t Transfer) bool { return !t.MayTakeTurns }) {
		l.turns = len(transfers)
	}
	return l
}

// Next returns each transfer's next burst, or nil when the time is up.
func (l *Load) Next() []Burst {
	if l.done {
		return nil
	}
	length := l.nextLength()
	for _, t := range l.transfers {
		t.burst = Burst{Samples: 1, Copies: 1, WarmUp: true}
		if l.warm {
			t.burst = Burst{Samples: 1, Copies: copyCount(math.Round(length / t.copyTime))}
		}
	}
	return plannedBursts(l.transfers)
}

// nextLength returns the seconds for which each transfer should run in the next burst.
func (l *Load) nextLength() float64 {
	burstTime := max(leastLoadBurstTime, min(loadBurstTime, l.rule.LoadTime-l.used, l.rule.Timeout/16))
	length := burstTime.Seconds() / float64(l.turns)
	for _, t := range l.transfers {
		length = min(length, mostGrowth*float64(t.lastCopies)*t.copyTime)
	}
	return length
}

// Absorb takes each transfer's timing of the bursts that Next returned.
func (l *Load) Absorb(timings []Timing) {
	if slices.ContainsFunc(timings, func(t Timing) bool { return len(t.Parts) == 0 }) {
		l.done = true // a transfer failed, and the load will start again without it
	}
	if l.done || slices.ContainsFunc(timings, func(t Timing) bool { return t.Untrusted }) {
		return
	}
	for i, t := range l.transfers {
		t.lastCopies = t.burst.Copies
		t.copyTime = timings[i].Parts[0].length().Seconds() / float64(t.burst.Copies)
	}
	l.used += Span(timings)
	if l.warm {
		l.addSamples()
		l.done = l.used >= l.rule.LoadTime-leastLoadBurstTime
	}
	l.warm = true
}

func (l *Load) addSamples() {
	for i, transfers := range l.series {
		var rate float64
		for _, index := range transfers {
			t := l.transfers[index]
			rate += float64(t.Bytes) / t.copyTime / 1e9
		}
		if rate > 0 {
			l.samples[i] = append(l.samples[i], rate)
		}
	}
}

// Readings returns one reading for each series.
func (l *Load) Readings() []Reading {
	readings := make([]Reading, len(l.samples))
	for i, samples := range l.samples {
		readings[i] = read(samples, l.rule)
		readings[i].Unsettled = false // a load has no stopping rule to meet
	}
	return readings
}

// Overlap returns nil: a load does not promise that its transfers run side by side.
func (*Load) Overlap() *float64 { return nil }

// Span returns the time from the first start to the last end of a burst's transfers.
func Span(timings []Timing) time.Duration {
	start := time.Duration(math.MaxInt64)
	end := time.Duration(math.MinInt64)
	for _, t := range timings {
		if len(t.Parts) > 0 && !t.Untrusted {
			start = min(start, t.Parts[0].Start)
			end = max(end, t.Parts[len(t.Parts)-1].End)
		}
	}
	if end < start {
		return 0
	}
	return end - start
}
