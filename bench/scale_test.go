package bench

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/session"
	"gpubw/bench/internal/sim"
	"gpubw/bench/report"
)

// dataFrameStart is how the frames of collectives begin. The others are heartbeats, which come by the wall clock.
const dataFrameStart = "gpubw\x00"

// A tappedRank counts what passes in a simulated rank's collectives, and on rank 0 keeps it.
type tappedRank struct {
	cluster.Transport
	*sim.Machine

	mu            sync.Mutex
	steps         int
	receivedBytes int
	received      [][]byte
	// packed and unpacked count the bytes of the simulator's piggybacks, which hardware does not have.
	packed, unpacked int
}

func (r *tappedRank) Listen(deliver func([]byte)) {
	r.Transport.Listen(func(frame []byte) {
		if bytes.HasPrefix(frame, []byte(dataFrameStart)) {
			r.keep(frame)
		}
		deliver(frame)
	})
}

func (r *tappedRank) keep(frame []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps++
	r.receivedBytes += len(frame)
	if r.Rank() == 0 {
		r.received = append(r.received, frame)
	}
}

func (r *tappedRank) Pack() []byte {
	packed := r.Machine.Pack()
	r.packed += len(packed)
	return packed
}

func (r *tappedRank) Unpack(relayed []byte) {
	r.unpacked += len(relayed)
	r.Machine.Unpack(relayed)
}

// checkAsRank takes one rank through a simulated check.
func checkAsRank(t testing.TB, o Options, rank *tappedRank, piggyback cluster.Piggyback) *report.Report {
	config, model := configure(session.Check, o)
	if config.Invalid != nil {
		t.Error(config.Invalid)
		return nil
	}
	rank.Machine = model.Machine(rank.Rank()*model.Nodes/rank.Size(), rank.Rank(), nil)
	comm := cluster.New(rank, cluster.Settings{Timeout: defaultTimeout, Now: rank.Now, Piggyback: piggyback})
	defer comm.Close()
	r, err := session.RunRank(comm, rank.Machine, config)
	if err != nil {
		t.Error(err)
	}
	return r
}

// A tappedJob holds a job's ranks, in order.
type tappedJob []*tappedRank

func tapCheck(t testing.TB, o Options, ranks int) tappedJob {
	var job tappedJob
	var running sync.WaitGroup
	for _, transport := range cluster.InProcess(ranks) {
		rank := &tappedRank{Transport: transport}
		job = append(job, rank)
		running.Go(func() { checkAsRank(t, o, rank, rank) })
	}
	running.Wait()
	return job
}

// receivedByMembers returns the bytes that each rank but rank 0 has received.
func (job tappedJob) receivedByMembers() []int {
	var received []int
	for _, rank := range job[1:] {
		received = append(received, rank.receivedBytes-rank.unpacked)
	}
	return received
}

func (job tappedJob) largestPiggybacks() int {
	return slices.MaxFunc(job, func(a, b *tappedRank) int { return a.unpacked - b.unpacked }).unpacked
}

func TestWhatARankHearsDoesNotGrowWithTheJob(t *testing.T) {
	for _, c := range []struct {
		small, large string
		faults       []string
	}{
		{small: "hgx-h100:8", large: "hgx-h100:24"},
		{small: "gb200:2x4", large: "gb200:2x12"},
		// Every node has failures to tell of, and cells to measure again.
		{small: "hgx-h100:8", large: "hgx-h100:24", faults: []string{"no-nccl", "pcie-width:gpu=1,lanes=8"}},
	} {
		small := tapCheck(t, Options{Simulate: c.small, Faults: c.faults}, 8)
		large := tapCheck(t, Options{Simulate: c.large, Faults: c.faults}, 24)
		for what, heard := range map[string][2]int{
			"answers":    {slices.Max(small.receivedByMembers()), slices.Max(large.receivedByMembers())},
			"piggybacks": {small.largestPiggybacks(), large.largestPiggybacks()},
		} {
			// Names and numbers have more digits in a larger job.
			if heard[0] == 0 || heard[1] > heard[0]*110/100 {
				t.Errorf("%+v: the %s that a rank gets grow from %d bytes to %d", c, what, heard[0], heard[1])
			}
		}
	}
}
