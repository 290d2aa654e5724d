package tcp

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gpubw/bench/internal/cluster/launcher"
)

const (
	secret = "the secret of the tests"
	// patient is no measure of speed: it only turns a hang into a failure.
	patient = time.Minute
	// impatient is for the jobs that must run out of time.
	impatient = 2 * time.Second
)

// A rank is what one process of a test's job is told.
type rank struct {
	launcher.Launcher
	version string
	timeout time.Duration
}

// newRanks describes a job on loopback, with rank i on the node n<i>.
func newRanks(t testing.TB, size int, timeout time.Duration) []rank {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	ranks := make([]rank, size)
	for i := range ranks {
		meeting := &launcher.Meeting{
			Host: "127.0.0.1", Port: free.Addr().(*net.TCPAddr).Port, Secret: secret, Node: "n" + strconv.Itoa(i),
		}
		ranks[i] = rank{Launcher: launcher.Launcher{Size: size, Rank: i, Meeting: meeting}, version: "1", timeout: timeout}
	}
	return ranks
}

func (r rank) address() string { return fmt.Sprintf("127.0.0.1:%d", r.Meeting.Port) }

// An outcome is what Join returned.
type outcome struct {
	job *Job
	err error
}

// start has some ranks join. The function that it returns waits for them.
func start(ctx context.Context, t testing.TB, ranks ...rank) func() []outcome {
	outcomes := make([]outcome, len(ranks))
	var joining sync.WaitGroup
	for i, r := range ranks {
		joining.Go(func() { outcomes[i].job, outcomes[i].err = Join(ctx, r.Launcher, r.version, r.timeout) })
	}
	t.Cleanup(func() {
		joining.Wait()
		for _, o := range outcomes {
			if o.job != nil {
				o.job.stop()
			}
		}
	})
	return func() []outcome {
		joining.Wait()
		return outcomes
	}
}

func wantJobs(t testing.TB, outcomes []outcome) []*Job {
	t.Helper()
	var jobs []*Job
	for _, o := range outcomes {
		if o.err != nil {
			t.Fatal(o.err)
		}
		jobs = append(jobs, o.job)
	}
	return jobs
}

func formJob(t testing.TB, size int) []*Job {
	t.Helper()
	return wantJobs(t, start(t.Context(), t, newRanks(t, size, patient)...)())
}

func wantError(t *testing.T, o outcome, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if o.err == nil || !strings.Contains(o.err.Error(), part) || strings.Contains(o.err.Error(), secret) {
			t.Errorf("got %v, want %q", o.err, part)
		}
	}
}

// dial connects to a rank 0 as soon as it listens.
func dial(t testing.TB, r rank) net.Conn {
	t.Helper()
	deadline := time.Now().Add(patient)
	for {
		conn, err := net.Dial("tcp", r.address())
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(time.Millisecond)
	}
}
