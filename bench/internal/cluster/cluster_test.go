package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	timeout = 10 * time.Second
	// interruptedRank is the only one that gets a job's interrupt.
	interruptedRank = 3
)

// hosts holds the node of each rank of the tests' job.
var hosts = map[int]string{0: "a", 1: "a", 2: "b", 3: "b", 4: "c", 5: "c"}

// A rankFunc is what every rank of a job runs.
type rankFunc func(c *Comm, node *Group) error

// runJob runs the ranks on a fake clock, and returns their errors. The ranks' clocks are an hour apart.
func runJob(t *testing.T, interrupt chan struct{}, run rankFunc) (errs []error, took time.Duration) {
	synctest.Test(t, func(*testing.T) {
		start := time.Now()
		errs = make([]error, len(hosts))
		var ranks sync.WaitGroup
		for rank, transport := range InProcess(len(hosts)) {
			s := Settings{
				Timeout: timeout,
				Now:     func() time.Duration { return time.Since(start) + time.Duration(rank)*time.Hour },
			}
			if rank == interruptedRank {
				s.Interrupt = interrupt
			}
			ranks.Go(func() {
				c := New(transport, s)
				defer c.Close()
				errs[rank] = run(c, c.Split(hosts))
			})
		}
		ranks.Wait()
		took = time.Since(start)
	})
	return errs, took
}

func TestLongWorkIsNoStall(t *testing.T) {
	errs, _ := runJob(t, nil, func(c *Comm, node *Group) error {
		if c.Rank() == 3 {
			time.Sleep(5 * timeout)
		}
		peers, err := Agree(node, "within", c.Rank(), slices.Clone[[]int])
		if err != nil || !slices.Equal(peers, node.Ranks()) {
			return fmt.Errorf("got %v, %w", peers, err)
		}
		if err := Barrier(c.World(), "across"); err != nil {
			return err
		}
		rootTime := c.World().OnRootClock(c.settings.Now())
		if rootTime != 5*timeout {
			return fmt.Errorf("rank 0's clock reads %v here", rootTime)
		}
		return nil
	})
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

// evenOrOdd is an answer of which each rank gets the numbers that are like its own.
type evenOrOdd []int

func (numbers evenOrOdd) ShareOf(rank int) evenOrOdd {
	return slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return n%2 != rank%2 })
}

func TestEachRankGetsItsShare(t *testing.T) {
	errs, _ := runJob(t, nil, func(c *Comm, node *Group) error {
		alone := c.Subgroup([]int{c.Rank()})
		wanted := []evenOrOdd{{c.Rank() % 2, c.Rank()%2 + 2, c.Rank()%2 + 4}, {c.Rank()}, {c.Rank()}}
		for i, g := range []*Group{c.World(), node, alone} {
			share, err := Agree(g, "shares", c.Rank(), func(all []int) evenOrOdd {
				if g == alone {
					return evenOrOdd{c.Rank(), c.Rank() + 1}
				}
				return all
			})
			if err != nil || !slices.Equal(share, wanted[i]) {
				return fmt.Errorf("rank %d of %v got %v, %w", c.Rank(), g.Ranks(), share, err)
			}
		}
		return nil
	})
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

// doubled is an answer of which each rank gets twice its own message.
type doubled []int

func (all doubled) ShareOf(rank int) doubled { return doubled{2 * all[rank]} }

func TestSharesOfALargeJobAreNotMixedUp(t *testing.T) {
	var ranks sync.WaitGroup
	for rank, transport := range InProcess(100) {
		ranks.Go(func() {
			c := New(transport, Settings{Timeout: time.Minute, Now: func() time.Duration { return 0 }})
			defer c.Close()
			share, err := Agree(c.World(), "shares", rank, func(all []int) doubled { return all })
			if err != nil || !slices.Equal(share, doubled{2 * rank}) {
				t.Errorf("rank %d got %v, %v", rank, share, err)
			}
		})
	}
	ranks.Wait()
}

func namesLostRank(err error, rank int) bool {
	var lost *LostError
	if !errors.As(err, &lost) {
		return false
	}
	return lost.Rank == rank && lost.Host == hosts[rank] && strings.Contains(lost.What, "in step")
}

func TestEveryRankLearnsWhoIsLost(t *testing.T) {
	for dead := range hosts {
		errs, took := runJob(t, nil, func(c *Comm, node *Group) error {
			err := Barrier(c.World(), "first")
			if c.Rank() == dead {
				return err
			}
			return errors.Join(Barrier(node, "second"), Barrier(c.World(), "third"))
		})
		for rank, err := range errs {
			if rank != dead && !namesLostRank(err, dead) {
				t.Errorf("with rank %d dead, rank %d says %v", dead, rank, err)
			}
		}
		if took > timeout {
			t.Errorf("with rank %d dead, the job took %v", dead, took)
		}
	}
}

// A severed transport neither sends nor delivers.
type severed struct{ Transport }

func (severed) Send([]int, []byte)  {}
func (severed) Listen(func([]byte)) {}

func TestRankZeroKnowsItsOwnDeadLinkInItsRack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(severed{InProcess(3)[0]}, Settings{Timeout: timeout})
		defer c.Close()
		c.Split(map[int]string{0: "a", 1: "b", 2: "c"})
		err := Barrier(c.Subgroup([]int{0, 1, 2}), "first")
		if !strings.HasPrefix(fmt.Sprint(err), "rank 0 on a heard from no other node") {
			t.Error(err)
		}
	})
}

func TestRanksOutOfStepDoNotHang(t *testing.T) {
	for want, stray := range map[string]rankFunc{
		"is out of step": func(_ *Comm, node *Group) error { return Barrier(node, "another") },
		// It waits for the world, which waits for its node, which waits for it.
		"was silent": func(c *Comm, _ *Group) error { return Barrier(c.World(), "across") },
	} {
		errs, _ := runJob(t, nil, func(c *Comm, node *Group) error {
			if c.Rank() == 5 {
				return stray(c, node)
			}
			return errors.Join(Barrier(node, "within"), Barrier(c.World(), "across"))
		})
		if slices.Contains(errs, nil) || !strings.Contains(errs[0].Error(), "rank 5 on c "+want) {
			t.Errorf("want %q on all, got %v", want, errs)
		}
	}
}

func TestOneInterruptStopsAll(t *testing.T) {
	interrupt := make(chan struct{})
	close(interrupt)
	errs, _ := runJob(t, interrupt, func(c *Comm, node *Group) error {
		if err := Barrier(node, "within"); err != nil {
			return err
		}
		if node.Stopping() != (hosts[c.Rank()] == hosts[interruptedRank]) {
			return fmt.Errorf("rank %d: its node stops: %v", c.Rank(), node.Stopping())
		}
		if err := Barrier(c.World(), "across"); err != nil {
			return err
		}
		if !c.World().Stopping() {
			return fmt.Errorf("rank %d: the world does not stop", c.Rank())
		}
		return nil
	})
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

var sampleFrame = frame{
	kind: kindData, from: 7, group: 2, step: 300, stop: true, sent: 5,
	name: "hello", payload: []byte("{}"), piggyback: []byte{1},
}

func TestFrameEncodingIsFixed(t *testing.T) {
	const want = "gpubw\x00\x07\x02\xac\x02\x01\x05" + "\x05hello" + "\x02{}" + "\x01\x01"
	got := string(sampleFrame.encode())
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	decoded, ok := decodeFrame([]byte(want))
	if !ok || fmt.Sprint(decoded) != fmt.Sprint(sampleFrame) {
		t.Errorf("it decodes as %v", decoded)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(sampleFrame.encode())
	f.Add(frame{sent: -5}.encode())
	f.Add([]byte(magic + "\xff\xff"))
	f.Fuzz(func(t *testing.T, b []byte) {
		first, ok := decodeFrame(b)
		if !ok {
			return
		}
		again, _ := decodeFrame(first.encode())
		if fmt.Sprint(again) != fmt.Sprint(first) {
			t.Errorf("%v comes back as %v", first, again)
		}
	})
}
