// Package bench measures the bandwidth and latency of a GPU machine or cluster,
// and judges them. Package report holds the results.
//
// A program that may be started by mpirun, srun or torchrun must call Finish
// before it exits. Runs in one process must not overlap: they would measure each other.
package bench

import (
	"context"

	"gpubw/bench/internal/plan"
	"gpubw/bench/internal/session"
	"gpubw/bench/internal/verdict"
	"gpubw/bench/report"
)

// Run measures.
//
// A measurement that fails is no error: the report says so. When ctx ends, Run
// returns what was finished, in a report that is not Complete. A job that loses
// a rank returns both such a report and an error, and so does a machine whose
// driver or GPUs cannot be used.
func Run(ctx context.Context, o Options) (*report.Report, error) {
	return execute(ctx, session.Run, o, nil)
}

// Check is Run with the fewest measurements that cross every link in both
// directions; the report's Health is the verdict. It ignores Options.Tests and
// Options.Transfers. If baseline is not nil, readings and GPUs are also held against it.
//
// An ErrUsage comes with a report if the machine may be its cause: a GPU in
// Options.Devices is not there, or a node has more ranks than GPUs.
func Check(ctx context.Context, o Options, baseline *report.Report) (*report.Report, error) {
	o.Tests, o.Transfers = nil, nil
	return execute(ctx, session.Check, o, baseline)
}

// Inspect reports the inventory and what is wrong with it. It opens no context
// and measures nothing; a missing or broken driver is a finding, not an error.
func Inspect(ctx context.Context, o Options) (*report.Report, error) {
	o.Tests, o.Transfers = nil, nil
	return execute(ctx, session.Doctor, o, nil)
}

// Judge works out a report's ceilings, verdicts and findings afresh, as after merging.
// It holds the report to the GPUs, Nodes and Min of r.Options.
func Judge(r *report.Report) {
	verdict.Judge(r)
}

// Excerpt judges a report as Judge does, and returns what it says of the nodes with these names. The report must
// not be an excerpt itself.
func Excerpt(r *report.Report, nodes []string) *report.Report {
	return verdict.Excerpt(r, nodes)
}

// JudgeAgainst is Judge that also holds the report against a baseline, as Check does. If the baseline is no guide to
// the report's machines, it returns an *OptionError and judges nothing.
func JudgeAgainst(r, baseline *report.Report) error {
	b, err := verdict.NewBaseline(baseline, r, plan.CheckTests())
	if err != nil {
		return &OptionError{Flag: "--expect", Reason: err.Error()}
	}
	for i := range r.Tests {
		b.Expect(r.Nodes, &r.Tests[i])
	}
	b.ExpectOfNodes(r)
	verdict.Judge(r)
	return nil
}
