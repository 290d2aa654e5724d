// Package verdict gives cells their ceilings and verdicts, and names what is wrong. It is pure and sees nothing but
// the report, so saved and merged reports are judged as live ones are. docs/verdicts.md states the laws that it obeys.
//
// A machine is a tree of parts (parts.go). Each cell is a reading, which has a route between two parts. Only the code
// that finds the route (routes.go, routes_network.go) knows the medium. The route names a rule (rules.go), and the rule
// sets the limits that the reading is held against (limits.go). A cause, such as a lowered clock, lowers those limits
// by its own size (causes.go).
//
// Three functions do the work for every medium:
//
//   - judge (readings.go) gives a reading its state.
//   - blame (blame.go) finds the fewest parts that explain the readings which are low or have failed.
//   - count (coverage.go) accounts for a path that the machine should have as healthy, faulty or unchecked.
//
// The other findings follow from the inventory and the counters, and need no reading. Every finding's code has a row in
// finding_kinds.go.
package verdict

import (
	"iter"
	"slices"

	"gpubw/bench/report"
)

// Judge sets every cell's link, ceiling and verdict, the report's coverage, and the verdicts of the report and its
// nodes. It replaces the findings that follow from the nodes and the cells, and keeps the others. An
// excerpt lacks the nodes that it was judged with, and stays as it is.
func Judge(r *report.Report) {
	if !r.Excerpt {
		judgeFor(r, nil)
	}
}

// judgeFor judges the whole report, and counts the paths of some nodes.
func judgeFor(r *report.Report, counted nodeSet) {
	applyMinimums(r)
	top := newTopology(r.Nodes, r.Tests)
	skips := fabricSkipsOf(r.Tests)
	linkFindings := top.failLinks()
	j := top.judgeTests(r.Tests)

	findings := slices.Concat(
		top.nodeFindings(skips),
		top.hostMemoryFindings(r.Options, r.Tests),
		top.missingNodeFindings(r.Options),
		top.missingFindings(r.Options),
		top.gpuFindings(r.Options, j.inDoubt),
		linkFindings,
		top.fabricFindings(r.Options, skips),
		top.nicFindings(r.Options),
		j.failureFindings(report.AspectPeerLink),
		j.conditions.findings(),
		top.mixedDriverFindings(),
		top.peerAccessFindings(r.Options),
	)
	// Each of these leaves out what the findings before it explain.
	findings = append(findings, top.xidFindings(findings)...)
	findings = append(findings, j.detourFindings(findings)...)
	findings = append(findings, j.switchFindings()...)
	for _, layer := range layers {
		findings = append(findings, j.slowFailures(layer)...)
	}
	findings = append(findings, j.failureFindings(report.AspectRail)...)
	findings = append(findings, j.failureFindings(report.AspectNetwork)...)
	findings = append(findings, j.slowWarnings(findings)...)
	findings = append(findings, peerSlowerFindings(r.Tests, findings)...)
	findings = append(findings, j.networkSetupFindings(r.Options, findings)...)
	r.Findings = replaceDerived(r.Findings, findings)

	j.cover(r, counted)
	r.Summarize()
}

// allCells iterates over the cells of all the tests.
func allCells(tests []report.Test) iter.Seq2[*report.Test, *report.Cell] {
	return func(yield func(*report.Test, *report.Cell) bool) {
		for i := range tests {
			t := &tests[i]
			for k := range t.Cells {
				if !yield(t, &t.Cells[k]) {
					return
				}
			}
		}
	}
}
