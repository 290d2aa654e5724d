package main

import (
	"errors"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/load"
)

// verdictFlags say what a machine must meet to pass.
type verdictFlags struct {
	Expect *string  `group:"Verdict" placeholder:"FILE" help:"${expect_help}"`
	GPUs   *int     `group:"Verdict" name:"gpus" placeholder:"N" help:"Fail a node that has fewer than N GPUs."`
	Nodes  *int     `group:"Verdict" placeholder:"N" help:"Fail if there are results from fewer than N nodes."`
	Min    []string `group:"Verdict" sep:"none" placeholder:"TEST=RATE" help:"${min_help}"`
	Strict bool     `group:"Verdict" help:"Also exit 1 on a warning, or if anything is unchecked."`
}

// counts returns the values of --gpus and --nodes. Each is zero without its flag.
func (f *verdictFlags) counts() (gpus, nodes int, err error) {
	if f.GPUs != nil {
		gpus = *f.GPUs
		if gpus <= 0 {
			return 0, 0, usageErrorf("--gpus %d: give the number of GPUs that every node must have, such as 8", gpus)
		}
	}
	if f.Nodes != nil {
		nodes = *f.Nodes
		if nodes <= 0 {
			return 0, 0, usageErrorf("--nodes %d: give the number of nodes that there must be, such as 64", nodes)
		}
	}
	return gpus, nodes, nil
}

// hasLimits reports whether a flag asks more of a machine than gpubw's own rules do.
func (f *verdictFlags) hasLimits() bool {
	return f.Expect != nil || f.GPUs != nil || f.Nodes != nil || len(f.Min) > 0
}

// baseline returns the report that --expect names, or nil without that flag. outputs are the paths to be written.
func (f *verdictFlags) baseline(a *app, outputs []string) (*report.Report, error) {
	if f.Expect == nil {
		return nil, nil
	}
	for _, path := range outputs {
		if a.wouldOverwrite(path, *f.Expect) {
			return nil, usageErrorf("--expect %s: the output %s would overwrite this baseline, "+
				"and the next check would pass against it: give the output a file of its own", *f.Expect, path)
		}
	}
	baseline, err := load.File(*f.Expect, a.stdin)
	if err != nil {
		return nil, usageErrorf("--expect: %w", err)
	}
	return baseline, nil
}

// exitFor returns the error that stands for a report's verdict, which is nil for a pass.
func (f *verdictFlags) exitFor(r *report.Report) error {
	health := r.Health()
	switch {
	case health == report.VerdictFail:
		return quietExit(exitFault)
	case f.Strict && health == report.VerdictWarn:
		return errors.New("--strict: a warning counts as a failure")
	case f.Strict && (health == report.VerdictUnknown || len(r.Unchecked) > 0):
		return errors.New("--strict: what is unchecked counts as a failure")
	case health == report.VerdictUnknown:
		return quietExit(exitUnavailable)
	}
	return nil
}
