package tcp

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gpubw/bench/internal/cluster"
)

func inboxOf(j *Job) <-chan []byte {
	inbox := make(chan []byte, 1000)
	j.Listen(func(frame []byte) { inbox <- frame })
	return inbox
}

func wantFrame(t *testing.T, inbox <-chan []byte, want []byte) {
	t.Helper()
	select {
	case got := <-inbox:
		if !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes, %.80q; want %d, %.80q", len(got), got, len(want), want)
		}
	case <-time.After(patient):
		t.Fatalf("%.80q never comes", want)
	}
}

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	for seed := range uint64(5) {
		source := rand.NewChaCha8([32]byte{byte(seed)})
		r := rand.New(source)
		jobs := formJob(t, 5)
		var inboxes []<-chan []byte
		for _, j := range jobs {
			inboxes = append(inboxes, inboxOf(j))
		}
		for range 20 {
			order := r.Perm(len(jobs))
			from, to := order[0], order[1:2+r.IntN(3)]
			frames := make([][]byte, 1+r.IntN(5))
			for i := range frames {
				frames[i] = make([]byte, r.IntN(1<<r.IntN(21)))
				_, _ = source.Read(frames[i])
				jobs[from].Send(to, frames[i])
			}
			for _, rank := range to {
				for _, frame := range frames {
					wantFrame(t, inboxes[rank], frame)
				}
			}
		}
	}
}

func TestLinkedRanksDoWithoutRankZero(t *testing.T) {
	jobs := formJob(t, 3)
	inbox := inboxOf(jobs[1])
	jobs[2].Send([]int{1}, []byte("first"))
	wantFrame(t, inbox, []byte("first"))
	jobs[0].Finalize(patient)
	jobs[2].Send([]int{1}, []byte("second"))
	wantFrame(t, inbox, []byte("second"))
}

func TestTheLastFrameOutlivesItsSender(t *testing.T) {
	jobs := formJob(t, 2)
	last := bytes.Repeat([]byte("long"), 8<<20)
	jobs[0].Send([]int{1}, last)
	jobs[0].Finalize(patient)
	wantFrame(t, inboxOf(jobs[1]), last)
}

// onAll runs a function on every rank at once, and returns their errors.
func onAll(jobs []*Job, run func(*Job, *cluster.Comm) error) []error {
	errs := make([]error, len(jobs))
	var ranks sync.WaitGroup
	for i, j := range jobs {
		ranks.Go(func() {
			comm := cluster.New(j, cluster.Settings{Timeout: patient, Now: func() time.Duration { return 0 }})
			defer comm.Close()
			errs[i] = run(j, comm)
		})
	}
	ranks.Wait()
	return errs
}

var nodes = map[int]string{0: "a", 1: "a", 2: "b", 3: "b", 4: "c", 5: "c", 6: "d", 7: "d"}

func TestGroupsHaveTheirOwnRoots(t *testing.T) {
	x, y := []int{0, 1, 4, 5}, []int{2, 3, 6, 7}
	rackOf := [][]int{x, x, y, y, x, x, y, y}
	jobs := formJob(t, len(nodes))
	errs := onAll(jobs, func(j *Job, comm *cluster.Comm) error {
		defer j.Finalize(patient)
		for _, g := range []*cluster.Group{comm.Split(nodes), comm.Subgroup(rackOf[j.Rank()]), comm.World()} {
			members, err := cluster.Agree(g, "who", j.Rank(), slices.Clone[[]int])
			if err != nil || !slices.Equal(members, g.Ranks()) {
				return fmt.Errorf("rank %d got %v, %w", j.Rank(), members, err)
			}
		}
		return nil
	})
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	// The last rank has a link to the root of the job, of its rack and of its node.
	if len(jobs[7].links) != 3 {
		t.Errorf("rank 7 has the links %v", jobs[7].links)
	}
}

func TestEveryRankLearnsWhoHasDied(t *testing.T) {
	for dead := range nodes {
		const exitCode = 7
		errs := onAll(formJob(t, len(nodes)), func(j *Job, comm *cluster.Comm) error {
			node := comm.Split(nodes)
			err := errors.Join(cluster.Barrier(node, "first"), cluster.Barrier(comm.World(), "second"))
			if j.Rank() == dead {
				j.stop()
				return err
			}
			err = errors.Join(cluster.Barrier(node, "third"), cluster.Barrier(comm.World(), "fourth"))
			defer j.Abort(exitCode)
			if j.Rank() != 0 && dead != 0 && j.AwaitAbort(comm.Lost(), patient) != exitCode {
				return errors.New("it has not got rank 0's exit code")
			}
			return err
		})
		want := fmt.Sprintf("rank %d on %s died", dead, nodes[dead])
		for rank, err := range errs {
			if rank != dead && !strings.HasPrefix(fmt.Sprint(err), want) {
				t.Errorf("with rank %d dead, rank %d says %v", dead, rank, err)
			}
		}
	}
}

func TestARankThatCannotBeReachedIsNamed(t *testing.T) {
	t.Parallel()
	jobs := wantJobs(t, start(t.Context(), t, newRanks(t, 3, 2*impatient)...)())
	inbox := inboxOf(jobs[1])
	jobs[1].follow(newLink(2), newRanks(t, 1, 0)[0].address())
	notice := string(<-inbox)
	if !strings.Contains(notice, "could not be reached by rank 1 at 127.0.0.1:") || !strings.Contains(notice, "refused") {
		t.Errorf("%q", notice)
	}
}

// The ranks are goroutines here, so the times are those of all ranks together. Each rank takes two file descriptors.
var largeJobs = []int{64, 1000, 4000}

func BenchmarkJoin(b *testing.B) {
	for _, size := range largeJobs {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			for b.Loop() {
				for _, j := range wantJobs(b, start(b.Context(), b, newRanks(b, size, 5*patient)...)()) {
					j.stop()
				}
			}
		})
	}
}

// BenchmarkAnswerEachRank has rank 0 send every rank a frame of its own, and wait for the replies.
func BenchmarkAnswerEachRank(b *testing.B) {
	for _, size := range largeJobs {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			jobs := wantJobs(b, start(b.Context(), b, newRanks(b, size, 5*patient)...)())
			replies := inboxOf(jobs[0])
			for _, j := range jobs[1:] {
				j.Listen(func(frame []byte) { j.Send([]int{0}, frame) })
			}
			for b.Loop() {
				for _, j := range jobs[1:] {
					jobs[0].Send([]int{j.Rank()}, make([]byte, 1<<10))
				}
				for range jobs[1:] {
					<-replies
				}
			}
		})
	}
}
