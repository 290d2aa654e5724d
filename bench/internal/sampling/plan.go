package sampling

import (
	"math"
	"time"
)

const (
	sampleTime = 4 * time.Millisecond
	// mostPerBurst keeps bursts short enough to stop soon after an interrupt.
	mostPerBurst = 32
	// MostCopies is the most copies in one part of a burst, unless the rule fixes more.
	MostCopies = 1 << 22

	// mostGrowth bounds a sample's copies by those of the burst before, so that one wrong time cannot queue hours of work.
	mostGrowth = 64

	// The first warm-up knows nothing of the rate. It moves firstBytes, in at most firstCopies, or makes firstLoads.
	firstBytes  = 64 << 20
	firstCopies = 128
	firstLoads  = 256
)

// margins holds how much longer than the slowest transfer's samples the tails should last: at first, and after each
// burst in which some transfer ran out too soon.
var margins = [mostMisses]float64{0.04, 0.3, 1}

// An estimate is what the sampler knows about one transfer. Its times are in seconds.
type estimate struct {
	Transfer
	copyTime float64
	// lastCopies is the number of copies in a sample of the last burst that ran.
	lastCopies int
	// burst is the latest that was planned.
	burst Burst
	// delivered holds the last two bursts that ran.
	delivered [2]delivery
}

// keepInStep gives transfers that move in step one burst, the shortest of theirs. One that had fewer copies than
// another would wait for it, and read low.
func keepInStep(transfers []*estimate) {
	shortest := map[string]Burst{}
	for _, t := range transfers {
		other, met := shortest[t.InStep]
		if !met || t.burst.TotalCopies() < other.TotalCopies() {
			shortest[t.InStep] = t.burst
		}
	}
	for _, t := range transfers {
		if t.InStep != "" {
			t.burst = shortest[t.InStep]
		}
	}
}

// plannedBursts lists the bursts that the transfers are to run.
func plannedBursts(transfers []*estimate) []Burst {
	keepInStep(transfers)
	bursts := make([]Burst, len(transfers))
	for i, t := range transfers {
		bursts[i] = t.burst
	}
	return bursts
}

// padTime returns the time of one copy of the lead or the tail.
func (t *estimate) padTime() float64 {
	if t.burst.PadBytes == 0 {
		return t.copyTime
	}
	return t.copyTime * float64(t.burst.PadBytes) / float64(t.Bytes)
}

// padsIn returns how many copies of the lead or the tail last at least that long.
func (t *estimate) padsIn(seconds float64) int {
	return copyCount(math.Ceil(seconds / t.padTime()))
}

// addLead puts untimed copies before the samples, for at least that many seconds. They wake a link that slept, and
// hide the microseconds that leaving a gate takes. Where one copy outlasts sampleLength, shorter ones serve.
func (t *estimate) addLead(seconds, sampleLength float64) {
	if t.copyTime > sampleLength {
		t.burst.PadBytes = t.PadBytes
	}
	t.burst.Lead = t.padsIn(seconds)
}

func copyCount(copies float64) int { return int(min(max(1, copies), MostCopies)) }

func (t *estimate) sampleTime() float64 { return float64(t.burst.Copies) * t.copyTime }

// samplesEnd returns the time from the start of the burst to the end of its last sample.
func (t *estimate) samplesEnd() float64 {
	return float64(t.burst.Lead)*t.padTime() + float64(t.burst.Samples)*t.sampleTime()
}

func (t *estimate) fitsQueue() bool {
	q, b := t.Queue, t.burst
	return q.Calls(b.Lead)+b.Samples*q.Calls(b.Copies)+q.Calls(b.Tail) <= q.Room
}

// mostPaddedSamples bounds the samples of a fast transfer. A kernel's tail takes one part however long it is, so it
// takes over where more samples would not fit the queue.
func (t *estimate) mostPaddedSamples() int {
	const leadAndTail = 2
	if t.Queue.CallsPerPart == 0 {
		return 2 * mostPerBurst
	}
	return min(2*mostPerBurst, t.Queue.Room/t.Queue.CallsPerPart-leadAndTail)
}

func (s *Sampler) planFirstWarmUp() {
	for _, t := range s.transfers {
		copies := int(min(max(1, firstBytes/t.Bytes), firstCopies))
		if t.Queue.Room > 0 {
			copies = min(copies, t.Queue.Room)
		}
		if t.Buffered {
			copies = int(min(max(1, firstBufferedBytes/t.Bytes), firstCopies))
		}
		if t.Latency {
			copies = firstLoads
		}
		t.burst = Burst{Samples: 1, Copies: copies}
	}
}

// planBurst plans a burst of up to that many samples. To fit the queues it takes fewer, and then shorter ones.
func (s *Sampler) planBurst(samples int, padded bool) {
	const shortest = 1e-6
	length := s.sampleLength()
	for {
		duration := s.tryBurst(samples, length, padded)
		fits, canShrink := true, false
		for _, t := range s.transfers {
			fits = fits && t.fitsQueue()
			canShrink = canShrink || t.burst.Copies > 1 && !s.hasFixedCopies(t)
		}
		switch {
		case samples > 1 && (!fits || duration > s.rule.Timeout.Seconds()/2):
			samples--
		case !fits && canShrink && length > shortest:
			length *= 0.8
		default:
			return
		}
	}
}

func (s *Sampler) hasFixedCopies(t *estimate) bool { return s.rule.Copies > 0 && !t.Latency }

// tryBurst plans a burst with samples of about that many seconds, and returns how long it should take.
func (s *Sampler) tryBurst(samples int, length float64, padded bool) float64 {
	for _, t := range s.transfers {
		t.burst = Burst{
			Samples:  samples,
			Copies:   min(copyCount(math.Round(length/t.copyTime)), mostGrowth*t.lastCopies),
			CopyTime: time.Duration(t.copyTime * 1e9),
		}
		if s.hasFixedCopies(t) {
			t.burst.Copies = s.rule.Copies
		}
	}
	if padded {
		return s.pad(samples, length)
	}
	var duration float64
	for _, t := range s.transfers {
		if s.warm && !s.wholeTime {
			t.addLead(length/16, length)
		}
		duration = max(duration, t.samplesEnd())
	}
	return duration
}

// pad adds leads and tails, so that every sample has the company of all the other transfers. It returns how long the
// burst should take.
func (s *Sampler) pad(samples int, length float64) float64 {
	var longest, duration float64
	for _, t := range s.transfers {
		longest = max(longest, t.sampleTime())
	}
	for _, t := range s.transfers {
		// A fast transfer takes more samples, over the same time as the slowest.
		inSameTime := int(float64(samples)*longest/t.sampleTime() + 1e-9)
		t.burst.Samples = min(inSameTime, max(samples, t.mostPaddedSamples()))
		t.addLead(length/4, length)
		duration = max(duration, t.samplesEnd())
	}
	duration = duration*(1+s.margin) + length/4
	for _, t := range s.transfers {
		t.burst.Tail = t.padsIn(duration - t.samplesEnd())
	}
	return duration
}
