package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/cluster/launcher"
	"gpubw/bench/internal/cluster/mpi"
	"gpubw/bench/internal/cluster/tcp"
)

// job is this process's part in a job. The ranks meet once, so it outlives a run.
var job struct {
	tried     bool
	err       error
	transport cluster.Job
	// mpi is the same transport, if it is MPI's.
	mpi     *mpi.Job
	comm    *cluster.Comm
	timeout time.Duration
}

// leastStart is the least time that MPI gets to start in, however short the timeout.
const leastStart = 10 * time.Second

func (l launch) joinJob(ctx context.Context) (*cluster.Comm, error) {
	job.timeout = l.settings.Timeout
	if job.tried {
		return job.comm, job.err
	}
	job.tried = true
	switch {
	case runtime.GOOS == "windows":
		job.err = fmt.Errorf("%s, but on Windows gpubw measures one node: start it without a launcher", l.launcher.Started())
	case l.launcher.Meeting != nil:
		job.transport, job.err = tcp.Join(ctx, l.launcher, l.config.Version(), job.timeout)
	default:
		job.mpi, job.err = mpi.Join(l.launcher, max(job.timeout, leastStart))
		job.transport = job.mpi
	}
	if job.err == nil {
		job.comm = cluster.New(job.transport, l.settings)
	}
	return job.comm, job.err
}

// Launched reports whether a launcher, such as mpirun or srun, has made this process a rank.
// torchrun does so only where GPUBW_JOB_SECRET is set.
func Launched() bool {
	l, _ := launcher.Detect(os.LookupEnv) // a run reports the error
	return l.Exists()
}

// Rank returns the number that the launcher gave this process, or 0 if it was not Launched. It starts no job.
func Rank() int {
	l, _ := launcher.Detect(os.LookupEnv) // a run reports the error
	return l.Rank
}

// Finish ends this process's part in a job, and returns the code to exit
// with: rank 0's, on every rank. Call it once the results are written, since a
// launcher kills all ranks when one exits with an error. If the job has lost a
// rank, Finish ends it, and under MPI may not return. Outside a job it returns code.
func Finish(code int) int {
	comm := job.comm
	if comm == nil {
		return code
	}
	job.comm = nil
	job.err = errors.New("the job has been finished")
	defer comm.Close()
	agreed, err := cluster.Agree(comm.World(), "exit", code, func(all []int) int { return all[0] })
	if err == nil {
		job.transport.Finalize(job.timeout)
		return agreed
	}
	if !speaksForJob(comm) {
		// That rank ends the job when it has written the report. The limit is for when it cannot.
		code = cmp.Or(job.transport.AwaitAbort(comm.Lost(), max(job.timeout, leastStart)), code)
	}
	code = max(code, 1)
	job.transport.Abort(code)
	return code
}
