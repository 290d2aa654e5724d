package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpubw/bench/report"
)

// A replay is a transport that gives rank 0 what it received in an earlier job, and drops what it sends.
type replay struct {
	size   int
	frames [][]byte
}

func (replay) Rank() int          { return 0 }
func (r replay) Size() int        { return r.size }
func (replay) Send([]int, []byte) {}

func (r replay) Listen(deliver func([]byte)) {
	// A real transport also delivers on a goroutine of its own.
	go func() {
		for _, frame := range r.frames {
			deliver(frame)
		}
	}()
}

// CPUTime returns what this process has used so far.
func CPUTime(b *testing.B) time.Duration { return cpuTimeOf(b, unix.RUSAGE_SELF) }

func cpuTimeOf(b *testing.B, who int) time.Duration {
	var usage unix.Rusage
	if err := unix.Getrusage(who, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A timedRelay adds up the CPU time in which the simulator passes piggybacks on. Its thread must be locked.
type timedRelay struct {
	*tappedRank
	b     *testing.B
	spent time.Duration
}

func (r *timedRelay) Relay(packed [][]byte) [][]byte {
	before := cpuTimeOf(r.b, unix.RUSAGE_THREAD)
	defer func() { r.spent += cpuTimeOf(r.b, unix.RUSAGE_THREAD) - before }()
	return r.Machine.Relay(packed)
}

// BenchmarkRankZero reports what grows with the job in a check: rank 0's traffic and CPU time. The traffic comes from a
// simulated job. Rank 0 then runs again, alone, on the messages that it got. Its serial CPU time is the part that more
// cores cannot share. Neither time has the simulator's piggybacks in it, nor MPI or sockets.
func BenchmarkRankZero(b *testing.B) {
	for _, c := range []struct{ nodes, ranksOnNode int }{{16, 1}, {64, 1}, {640, 1}, {16, 8}, {64, 8}} {
		b.Run(fmt.Sprintf("nodes=%d/ranks=%d", c.nodes, c.nodes*c.ranksOnNode), func(b *testing.B) {
			o := Options{Simulate: fmt.Sprintf("hgx-h100:%d", c.nodes)}
			job := tapCheck(b, o, c.nodes*c.ranksOnNode)
			for unit, value := range job.traffic() {
				defer b.ReportMetric(value, unit) // the loop clears what is reported before it
			}
			replayRankZero(b, o, replay{size: len(job), frames: job[0].received})
		})
	}
}

func replayRankZero(b *testing.B, o Options, recorded replay) {
	runtime.GC()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := CPUTime(b)
	threadBefore := cpuTimeOf(b, unix.RUSAGE_THREAD)
	relay := &timedRelay{b: b}
	var r *report.Report
	for b.Loop() {
		relay.tappedRank = &tappedRank{Transport: recorded}
		r = checkAsRank(b, o, relay.tappedRank, relay)
	}
	perRun := func(d time.Duration) float64 { return (d - relay.spent).Seconds() / float64(b.N) }
	b.ReportMetric(perRun(CPUTime(b)-before), "CPU-s")
	b.ReportMetric(perRun(cpuTimeOf(b, unix.RUSAGE_THREAD)-threadBefore), "serial-CPU-s")
	b.ReportMetric(r.DurationS, "simulated-s")
}

// traffic returns a job's figures by their units. With several ranks on a node, they include those between its ranks.
func (job tappedJob) traffic() map[string]float64 {
	received := job.receivedByMembers()
	toRankZero := job[0].receivedBytes
	var toOthers int
	for i, rank := range job[1:] {
		toRankZero -= rank.packed
		toOthers += received[i]
	}
	return map[string]float64{
		"most-kB-to-a-rank": float64(slices.Max(received)) / 1e3,
		"MB-to-others":      float64(toOthers) / 1e6,
		"MB-to-rank-0":      float64(toRankZero) / 1e6,
		"steps":             float64(job[len(job)-1].steps),
	}
}
