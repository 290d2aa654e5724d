package bench

import (
	"context"
	"errors"
	"os"
	"time"

	"gpubw/bench/internal/cluster/tcp"
	"gpubw/bench/internal/verdict"
	"gpubw/bench/report"
)

// firstRankLead is how long the other ranks wait when a job does not form. A launcher kills every rank as soon as one
// exits, and the first has a report to write.
const firstRankLead = time.Second

// tellUnstarted gives Options.OnJoin its report, on the rank that will speak for the job.
func (l launch) tellUnstarted(reason string) {
	if l.onJoin != nil && l.config.Invalid == nil && l.launcher.Rank == 0 {
		l.onJoin(l.unstarted(reason))
	}
}

// notJoined returns the outcome of a job that did not form.
func (l launch) notJoined(ctx context.Context, cause error) (*report.Report, error) {
	err := refusal{kind: ErrUnavailable, cause: cause}
	if ctx.Err() != nil {
		// The launcher may be ending the job because the rank that is missing has failed.
		l.tellUnstarted(cause.Error())
	}
	// With no rank 0 at all, an earlier pass would stay in the files.
	standsIn := l.launcher.Rank == 1 && errors.Is(cause, tcp.ErrNoAnswer)
	if l.launcher.Rank != 0 && !standsIn {
		time.Sleep(firstRankLead)
		return nil, err
	}
	if l.config.Invalid != nil {
		return nil, err
	}
	return l.unstarted(cause.Error()), err
}

// unstarted returns the report of a job that knows of no node but this one.
func (l launch) unstarted(reason string) *report.Report {
	name, _ := os.Hostname() // a node may be nameless
	r := l.config.Report
	r.Options.GPUs = 0 // no GPU was counted, so none can be missed
	r.Nodes = []report.Node{{Name: name, Hostname: name, GPUs: []report.GPU{}}}
	r.Findings = []report.Finding{verdict.Finding(report.CodeNotStarted, report.SeverityWarn, reason, report.Place(name))}
	r.Summarize()
	return &r
}
