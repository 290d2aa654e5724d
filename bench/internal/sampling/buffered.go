package sampling

import "time"

// Buffers take time to fill and to drain, and a receiver may be late to look. So a sample of a buffered transfer
// holds far more than the buffers do, or else lasts far longer than a scheduler's time slice.
const (
	bufferedSampleBytes  = 64 << 20
	bufferedSampleCopies = 4096
	longestSampleTime    = 100 * time.Millisecond
	// firstBufferedBytes is the first warm-up, which must be short on the slowest link too.
	firstBufferedBytes = 1 << 20
)

// sampleLength returns the seconds that a sample should last.
func (s *Sampler) sampleLength() float64 {
	length := s.rule.SampleTime.Seconds()
	for _, t := range s.transfers {
		if t.Buffered {
			copies := min(bufferedSampleBytes/t.Bytes, bufferedSampleCopies)
			length = max(length, min(float64(copies)*t.copyTime, longestSampleTime.Seconds()))
		}
	}
	return length
}

// A delivery is a whole burst's copies, and the time from the start of any transfer until they had all arrived.
type delivery struct {
	copies int
	took   time.Duration
}

func (t *estimate) noteDelivery(took time.Duration) {
	t.delivered = [2]delivery{t.delivered[1], {copies: t.burst.TotalCopies(), took: max(1, took)}}
}

// deliveredRate returns the copies a second of the last two bursts, pauses and all.
func (t *estimate) deliveredRate() float64 {
	earlier, last := t.delivered[0], t.delivered[1]
	return float64(earlier.copies+last.copies) / (earlier.took + last.took).Seconds()
}

// boundByRate cuts a burst to what its link is known to deliver before the deadline. A receiver that is late finds its
// samples waiting in the buffers, and a plan by their times would queue minutes of copies.
func (s *Sampler) boundByRate(t *estimate) {
	// A plan by a right estimate takes at most half of the deadline, and is left alone.
	const shareOfDeadline = 0.75
	most := copyCount(t.deliveredRate() * shareOfDeadline * s.rule.Timeout.Seconds())
	b := &t.burst
	if b.TotalCopies() <= most {
		return
	}
	// The samples get up to half, the lead up to a quarter, and the tail what is left.
	if !s.hasFixedCopies(t) {
		b.Copies = min(b.Copies, max(1, most/2))
	}
	b.Samples = min(b.Samples, max(1, most/2/b.Copies))
	b.Lead = min(b.Lead, max(1, most/4))
	b.Tail = min(b.Tail, max(1, most-b.Lead-b.Samples*b.Copies))
}
