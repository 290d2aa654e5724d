package sampling

import (
	"math/rand/v2"
	"testing"
	"time"
)

// lateReceiver is a link of one rate, in GB/s, whose first receiver looks late at random. What has arrived by then
// seems to take no time.
func lateReceiver(random *rand.Rand, rate float64) link {
	return func(bursts [][]Part) []Timing {
		timings := steady(false, func(int) float64 { return rate })(bursts)
		parts := timings[0].Parts
		looks := parts[random.IntN(len(parts))].End
		if random.IntN(2) == 0 {
			return timings
		}
		for i := range parts {
			parts[i].Start = max(parts[i].Start, looks)
			looks += 100 * time.Microsecond
			parts[i].End = max(parts[i].End, looks)
			looks = parts[i].End
		}
		return timings
	}
}

func partsOf(bursts []Burst, bytes int64) [][]Part {
	var parts [][]Part
	for _, b := range bursts {
		parts = append(parts, b.Parts(bytes))
	}
	return parts
}

func TestALateReceiverCannotMakeABurstMissItsDeadline(t *testing.T) {
	const (
		bytes   = 1e6
		timeout = 10 * time.Second
	)
	random := rand.New(rand.NewPCG(7, 8))
	for range 300 {
		rate := 0.01 + random.Float64()/10
		l := lateReceiver(random, rate)
		message := Transfer{Bytes: bytes, Buffered: true}
		s := New(Rule{Timeout: timeout}, []Transfer{message, message}, [][]int{{0}, {1}})
		for bursts := s.Next(); bursts != nil; bursts = s.Next() {
			timings := l(partsOf(bursts, bytes))
			if Span(timings) > timeout {
				t.Fatalf("at %.3f GB/s, %+v take %v", rate, bursts, Span(timings))
			}
			s.Absorb(timings)
		}
	}
}

func TestTransfersInStepHaveOneBurst(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	noisy := steady(false, func(int) float64 { return 40 + 10*random.Float64() })
	inStep := Transfer{Bytes: 1e6, Buffered: true, InStep: "a b"}
	transfers := []Transfer{inStep, {Bytes: 1e6, Buffered: true}, inStep}
	series := [][]int{{0}, {1}, {2}}
	rule := Rule{Timeout: time.Minute, LoadTime: time.Second}
	for _, s := range []interface {
		Next() []Burst
		Absorb([]Timing)
	}{New(rule, transfers, series), NewLoad(rule, transfers, series)} {
		otherDiffers := false
		for bursts := s.Next(); bursts != nil; bursts = s.Next() {
			if bursts[0] != bursts[2] {
				t.Fatalf("%T: %+v", s, bursts)
			}
			otherDiffers = otherDiffers || bursts[1] != bursts[0]
			s.Absorb(noisy(partsOf(bursts, 1e6)))
		}
		if !otherDiffers {
			t.Errorf("%T holds a free transfer in step", s)
		}
	}
}
