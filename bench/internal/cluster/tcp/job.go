// Package tcp carries a job's frames over TLS connections, for launchers that have no MPI.
//
// Rank 0 listens until all the others have called it, and then closes its port. A link is the connection between two
// ranks. The ranks of a node or of a rack have a root of their own, and get links to it as their group forms: the
// higher rank opens a port for that one call, and rank 0 passes on its address. So no frame takes a detour, rank 0
// carries only its own, and a rank 0 that stalls does not make other ranks look silent.
//
// Both ends of every connection prove that they know the job's secret. A stranger can neither join a job nor end one.
package tcp

import (
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"sync"
	"time"

	"gpubw/bench/internal/cluster"
)

// A Job is this process's part in a job. It implements cluster.Job.
type Job struct {
	self    greeting
	config  *tls.Config
	timeout time.Duration
	// ownHost is the address from which this rank reached rank 0.
	ownHost string
	inbox   cluster.Queue[[]byte]
	// running ends with the job, and with it every connection and port.
	running context.Context
	stop    context.CancelFunc

	mu    sync.Mutex
	links map[int]*link
}

// Rank implements cluster.Transport.
func (j *Job) Rank() int { return j.self.Rank }

// Size implements cluster.Transport.
func (j *Job) Size() int { return j.self.Size }

// Listen implements cluster.Transport.
func (j *Job) Listen(deliver func([]byte)) { j.inbox.Listen(deliver) }

// Send implements cluster.Transport.
func (j *Job) Send(to []int, frame []byte) {
	for _, rank := range to {
		j.linkTo(rank).outbox.Put(message{kind: kindFrame, body: frame})
	}
}

// lose tells this rank's listener that a rank is lost, after all the frames that have come from it.
func (j *Job) lose(rank int, what string) {
	if j.running.Err() == nil {
		j.inbox.Put(cluster.LossNotice(j.Rank(), rank, what))
	}
}

// Finalize implements cluster.Job.
func (j *Job) Finalize(timeout time.Duration) { j.leave(farewell{}, timeout) }

// abortTimeout is short, since the rank that is lost may never hang up.
const abortTimeout = 500 * time.Millisecond

// Abort implements cluster.Job. The other ranks end themselves.
func (j *Job) Abort(code int) { j.leave(farewell{ExitCode: code}, abortTimeout) }

// leave says farewell on every link, and waits for the other ends to hang up. Closing first could discard what they
// have not read yet.
func (j *Job) leave(f farewell, timeout time.Duration) {
	defer j.stop()
	j.mu.Lock()
	links := slices.Collect(maps.Values(j.links))
	j.mu.Unlock()
	last := newMessage(kindFarewell, f)
	for _, l := range links {
		l.outbox.Put(last)
	}
	deadline := time.After(timeout)
	for _, l := range links {
		select {
		case <-l.ended:
		case <-deadline:
			return
		}
	}
}

// rankOneLead is how long rank 1 gets to say that rank 0 is lost. A launcher may kill all ranks when one exits.
const rankOneLead = 2 * time.Second

// AwaitAbort implements cluster.Job.
func (j *Job) AwaitAbort(lost *cluster.LostError, limit time.Duration) int {
	if lost.Rank == 0 {
		time.Sleep(rankOneLead) // most ranks have no link on which to hear from it
		return 0
	}
	first := j.linkTo(0)
	select {
	case <-first.ended:
		return first.farewell.ExitCode
	case <-time.After(limit):
		return 0
	}
}
