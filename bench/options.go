package bench

import (
	"errors"
	"time"

	"gpubw/bench/internal/session"
	"gpubw/bench/report"
)

// Options says what to measure and how. The zero value runs every test that
// applies, on every GPU.
type Options struct {
	// Tests holds names, groups, indices or globs. They run in the order given.
	Tests []string
	// Transfers, such as "host->gpu0" or "gpu1->gpu0:sm", run at once as the test "custom".
	Transfers []string
	// Devices holds CUDA indices, ranges or UUIDs. In a job they apply to every node.
	Devices []string
	// GPUs, if not zero, is the number of GPUs that every node must have.
	GPUs int
	// Nodes, if not zero, is the number of nodes that the job must have.
	Nodes int
	// Min holds terms such as "host_to_device_memcpy_ce=50". A reading of that test under so many GB/s fails.
	Min []string
	// IdleOnly leaves out the GPUs that another process is using, or may be, and opens no context on them.
	IdleOnly bool
	// Size is that of one copy, such as "512MiB", or a sweep, such as "4KiB..1GiB" or "4KiB,1GiB".
	// A size given here is refused if it does not fit; the default shrinks.
	Size string
	// Samples, if not zero, replaces the stopping rule with a fixed count.
	Samples int
	// Copies, if not zero, fixes the number of copies in a sample.
	Copies int
	// Mean reports the mean of the samples in place of the median.
	Mean bool
	// Kernel pins a kernel variant, wherever it applies, in place of the choice at run time.
	Kernel string
	// HugePages puts host buffers in huge pages.
	HugePages bool
	// Pairs, if set, is the number of ordered pairs to sample: of GPUs, or in a network test of nodes. -1 is all.
	Pairs *int
	// Seed picks the sampled pairs, and the simulator's noise.
	Seed int64
	// Serial measures one pair at a time.
	Serial bool
	// SkipVerification leaves the data that arrives unchecked.
	SkipVerification bool
	// NoAffinity leaves it to the system where host buffers land.
	NoAffinity bool
	// GPUPerRank follows nvbandwidth: under a launcher each rank takes one GPU
	// and no more, and Pairs applies to the multinode tests alone.
	GPUPerRank bool
	// NoNetwork leaves out the tests of the network between nodes.
	NoNetwork bool
	// Trace fills the report's Timeline.
	Trace bool
	// Timeout is the deadline for one measurement or collective; zero is 30 s.
	Timeout time.Duration
	// Duration is how long Soak runs, once the GPUs are open.
	Duration time.Duration
	// Simulate names a modelled machine to use in place of hardware, as MACHINE[:NODES].
	Simulate string
	// Faults holds faults to give that machine, each KIND[:key=value,...].
	Faults []string

	// The functions below are called on rank 0 alone, one at a time, and must
	// not keep or change the report.

	// OnJoin is called before a job's ranks meet, with a report which says that
	// nothing has been measured yet. MPI may end the process if it cannot start.
	// If the wait for the others is interrupted, it is called again with the ranks that are missing.
	OnJoin func(*report.Report)
	// OnStart is called with the inventory before anything is measured. An error
	// from it stops every rank, and is returned.
	OnStart func(*report.Report) error
	// OnProgress is called as a test starts, with Done zero, and as it advances.
	OnProgress func(Progress)
	// OnTest is called as each test ends, with the report so far; that test is
	// its last. Findings are added only when the run ends.
	OnTest func(*report.Report)
	// OnSoak is called often during Soak, in place of OnProgress and OnTest.
	OnSoak func(SoakProgress)
}

// Progress says how far a run has come.
type Progress struct {
	// Test is the one running, number Index (from 0) of Tests.
	Test         string
	Index, Tests int
	// Done of its Steps are finished.
	Done, Steps int
}

// Errors from Run, Check and Inspect match one of these under errors.Is, unless
// they come from OnStart or from losing a rank.
var (
	// ErrUsage means that the options were refused and nothing was measured.
	ErrUsage = errors.New("bad usage")
	// ErrUnavailable means that there is no usable driver, GPU or MPI library, or that a job's ranks could not meet.
	ErrUnavailable = errors.New("nothing can be measured")
	// ErrOtherRank is what ranks other than 0 get: rank 0 has the report, or the error.
	ErrOtherRank = errors.New("rank 0 reports for the job")
)

// An OptionError is an ErrUsage that one option is the cause of.
type OptionError struct {
	// Flag is the option as the gpubw command spells it, such as "--size".
	Flag string
	// Value is the value that was refused. It is empty where Reason names it.
	Value  string
	Reason string
}

func (e *OptionError) Error() string {
	refusal := session.Refusal{Flag: e.Flag, Value: e.Value, Reason: e.Reason}
	return refusal.Error()
}

// Is makes the error match ErrUsage.
func (e *OptionError) Is(target error) bool { return target == ErrUsage }
