package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/cluster/launcher"
	"gpubw/bench/internal/cluster/mpi"
	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/machine/hardware"
	"gpubw/bench/internal/machine/host"
	"gpubw/bench/internal/session"
	"gpubw/bench/internal/sim"
	"gpubw/bench/report"
)

// A launch is what all of this process's ranks have in common.
type launch struct {
	launcher launcher.Launcher
	config   session.Config
	settings cluster.Settings
	// model is nil on hardware.
	model  *sim.Cluster
	onJoin func(*report.Report)
}

// execute runs a command on this process's ranks: the one that a launcher made it, or else one for each node.
func execute(ctx context.Context, command string, o Options, baseline *report.Report) (*report.Report, error) {
	started, err := launcher.Detect(os.LookupEnv)
	if err != nil {
		return nil, refusal{kind: ErrUsage, cause: err}
	}
	l := launch{launcher: started, onJoin: o.OnJoin}
	l.config, l.model = configure(command, o)
	l.config.Baseline = baseline
	l.config.OneGPUEach = started.Exists() && o.GPUPerRank
	l.config.WithoutMPI = started.Meeting != nil
	l.config.Report.Options.AloneAmong = started.AloneAmong
	l.settings = cluster.Settings{Timeout: l.config.Settings.Timeout, Interrupt: ctx.Done(), Now: host.Now}

	startsMPI := started.MayHaveOthers() && started.Meeting == nil
	if command == session.Doctor && l.model == nil && !startsMPI {
		l.config.MPI = mpi.Find()
	}
	if started.MayHaveOthers() {
		return l.runInJob(ctx)
	}
	return l.runInProcess(ctx)
}

func (l launch) runInJob(ctx context.Context) (*report.Report, error) {
	l.tellUnstarted("the job's ranks have not met: they are still starting, or the job ended before it measured")
	comm, err := l.joinJob(ctx)
	if err != nil {
		return l.notJoined(ctx, err)
	}
	ranks := len(comm.World().Ranks())
	if ranks == 1 {
		return l.runInProcess(ctx)
	}
	if l.model != nil && ranks%l.model.Nodes != 0 && l.config.Invalid == nil {
		l.config.Invalid = session.BadOption("--simulate", l.config.Report.Options.Simulate,
			fmt.Errorf("%d ranks cannot be divided evenly among %d nodes", ranks, l.model.Nodes))
	}
	if job.mpi != nil {
		l.config.MPI = job.mpi.Library
	}
	return l.runRank(ctx, comm)
}

// runInProcess runs a rank for each simulated node, or one for this machine.
func (l launch) runInProcess(ctx context.Context) (*report.Report, error) {
	ranks := 1
	if l.model != nil && l.config.Invalid == nil {
		ranks = l.model.Nodes
	}
	transports := cluster.InProcess(ranks)
	run := func(t cluster.Transport) (*report.Report, error) {
		comm := cluster.New(t, l.settings)
		defer comm.Close()
		return l.runRank(ctx, comm)
	}
	var others sync.WaitGroup
	defer others.Wait()
	for _, t := range transports[1:] {
		others.Go(func() { _, _ = run(t) }) // rank 0 learns all that they do
	}
	return run(transports[0])
}

// runRank gives a rank its machine and takes it through the run.
func (l launch) runRank(ctx context.Context, comm *cluster.Comm) (*report.Report, error) {
	var m machine.Machine
	switch {
	case l.config.Invalid != nil:
	case l.model != nil:
		node := comm.Rank() * l.model.Nodes / len(comm.World().Ranks())
		simulated := l.model.Machine(node, comm.Rank(), visibleDevices())
		m = simulated
		l.settings.Now = simulated.Now
		l.settings.Piggyback = simulated
	default:
		l.config.Origin = host.Now()
		m = hardware.New(ctx, hardware.Config{
			Timeout:  l.config.Settings.Timeout,
			HostOnly: !l.config.NeedsGPU(),
			Job:      job.mpi,
		})
	}
	comm.Configure(l.settings)
	r, err := session.RunRank(comm, m, l.config)
	refused, isRefusal := errors.AsType[*session.Refusal](err)
	switch {
	case !speaksForJob(comm):
		return nil, ErrOtherRank
	case !isRefusal:
		return r, err
	case refused.Unavailable:
		return r, refusal{kind: ErrUnavailable, cause: refused}
	}
	return r, usageError(refused)
}

// usageError turns a refusal of the options into an error that matches ErrUsage.
func usageError(refused *session.Refusal) error {
	if refused.Flag != "" {
		return &OptionError{Flag: refused.Flag, Value: refused.Value, Reason: refused.Reason}
	}
	return refusal{kind: ErrUsage, cause: refused}
}

// visibleDevices returns CUDA_VISIBLE_DEVICES, or nil if it is not set.
func visibleDevices() *string {
	if visible, ok := os.LookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		return &visible
	}
	return nil
}

// speaksForJob is true on rank 0 and, if that is the one lost, on rank 1.
func speaksForJob(comm *cluster.Comm) bool {
	lost := comm.Lost()
	return comm.Rank() == 0 || comm.Rank() == 1 && lost != nil && lost.Rank == 0
}

// A refusal reads as its cause, and matches its kind.
type refusal struct{ kind, cause error }

func (r refusal) Error() string        { return r.cause.Error() }
func (r refusal) Is(target error) bool { return target == r.kind }
