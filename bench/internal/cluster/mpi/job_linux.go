package mpi

// #include "abi.h"
import "C"

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/cluster/launcher"
)

// A Job is this process's part in an MPI job. It implements cluster.Transport.
type Job struct {
	// Library names the library and its version.
	Library    string
	family     launcher.Family
	rank, size int
	inbox      cluster.Queue[[]byte]

	mu     sync.Mutex
	outbox []outgoing

	// tasks takes work on data to the MPI thread.
	tasks    chan task
	dataOnce sync.Once
	dataErr  error

	// shutdown takes the call that ends MPI to the MPI thread, and ended is closed when that call has returned.
	shutdown chan func()
	ended    chan struct{}
}

// An outgoing is a frame that the MPI thread has yet to send.
type outgoing struct {
	to    []int
	frame []byte
}

// Join starts MPI. It can be called once in a process.
func Join(l launcher.Launcher, timeout time.Duration) (*Job, error) {
	if len(l.Families) == 0 {
		return nil, refuse(l, "gave them no way to find each other")
	}
	lib, err := loadFirst(candidates(l.Families, findLauncherProgram()))
	if err != nil {
		return nil, refuse(l, fmt.Sprintf("no MPI library can be loaded (%v)", err))
	}
	// Under another launcher Open MPI ends the process in MPI_Init. MPICH is tried, since it may support PMIx.
	if lib.family == launcher.OpenMPI && !slices.Contains(l.Families, launcher.OpenMPI) {
		return nil, refuse(l, fmt.Sprintf("the library is %s, which cannot run under it", lib))
	}

	j := &Job{
		Library:  lib.String(),
		family:   lib.family,
		tasks:    make(chan task, 1),
		shutdown: make(chan func(), 1),
		ended:    make(chan struct{}),
	}
	started := make(chan int, 1)
	go j.runMPIThread(started)
	select {
	case <-time.After(timeout):
		return nil, fmt.Errorf("%s did not start within %v under %s: a rank may have stalled or died before MPI_Init, "+
			"and a very large job may need a longer --timeout", lib, timeout, l.Name)
	case code := <-started:
		if code != success {
			return nil, refuse(l, fmt.Sprintf("%s failed to start (error %d)", lib, code))
		}
	}
	if !agreesWith(l, lib.family, j.rank, j.size) {
		j.Finalize(timeout)
		return nil, refuse(l, fmt.Sprintf("the library %s makes this one rank %d of %d, so it is the wrong one",
			lib, j.rank, j.size))
	}
	return j, nil
}

// refuse returns the error for processes that cannot form a job.
func refuse(l launcher.Launcher, cause string) error {
	return fmt.Errorf("%s, but %s: %s", l.Started(), cause, advice(l))
}

// success is MPI_SUCCESS.
const success = 0

// runMPIThread starts MPI, sends the error code of that to started, and then makes all further calls into MPI.
func (j *Job) runMPIThread(started chan<- int) {
	// MPI_THREAD_FUNNELED promises that the thread which starts MPI makes every call.
	runtime.LockOSThread()
	var rank, size C.int
	code := int(C.gb_mpi_init(&rank, &size))
	j.rank = int(rank)
	j.size = int(size)
	started <- code
	if code == success {
		j.runProgressLoop()
		close(j.ended)
	}
}

// Rank implements cluster.Transport.
func (j *Job) Rank() int { return j.rank }

// Size implements cluster.Transport.
func (j *Job) Size() int { return j.size }

// Listen implements cluster.Transport.
func (j *Job) Listen(deliver func([]byte)) { j.inbox.Listen(deliver) }

// Send implements cluster.Transport.
func (j *Job) Send(to []int, frame []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outbox = append(j.outbox, outgoing{to: to, frame: frame})
}

func (j *Job) takeOutbox() []outgoing {
	j.mu.Lock()
	defer j.mu.Unlock()
	outbox := j.outbox
	j.outbox = nil
	return outbox
}

// Finalize sends what is left and ends MPI.
func (j *Job) Finalize(timeout time.Duration) {
	j.end(timeout, func() {
		// Over UCX's TCP, a rank of MPICH's that has closed its connections no longer answers those that are still closing
		// theirs. The pause lets all ranks stop polling first, so that none gets through before the others have begun.
		if j.family == launcher.MPICH {
			time.Sleep(150 * time.Millisecond)
		}
		C.gb_mpi_finalize()
	})
}

// AwaitAbort waits for another rank's Abort, which ends this process. So it has no exit code to return.
func (j *Job) AwaitAbort(_ *cluster.LostError, limit time.Duration) int {
	time.Sleep(limit)
	return 0
}

// Abort has the launcher end every rank, this one too.
func (j *Job) Abort(code int) { j.end(2*time.Second, func() { C.gb_mpi_abort(C.int(code)) }) }

// end has the MPI thread make its last call, and waits for that at most for a timeout.
func (j *Job) end(timeout time.Duration, lastCall func()) {
	j.shutdown <- lastCall
	select {
	case <-j.ended:
	case <-time.After(timeout):
	}
}
