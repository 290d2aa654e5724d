package session

import (
	"cmp"
	"slices"
	"time"

	"gpubw/bench/internal/measure"
	"gpubw/bench/internal/plan"
	"gpubw/bench/report"
)

// rankResults is one rank's part of a test's results.
type rankResults struct {
	Cells []report.Cell `json:",omitempty"`
	// Skip says why the rank's group left out the whole test.
	Skip         string               `json:",omitempty"`
	SampledPairs *report.SampledPairs `json:",omitempty"`
	Facts        measure.Facts
	// Spans are on rank 0's clock.
	Spans []report.Span `json:",omitempty"`
}

func shiftSpans(spans []report.Span, by time.Duration) {
	for i := range spans {
		spans[i].Launched += by
		spans[i].Returned += by
		spans[i].Start += by
		spans[i].End += by
	}
}

// assemble makes one test of all the ranks' results, and adds their facts to the nodes.
func (s *session) assemble(spec plan.Spec, all []rankResults) *report.Test {
	t := spec.Describe()
	t.SizeIgnored = len(s.Request.Sizes) > 0 && spec.Unit == report.Nanoseconds
	var skippedOn []string
	for rank, part := range all {
		t.Cells = append(t.Cells, part.Cells...)
		t.Reason = cmp.Or(t.Reason, part.Skip)
		t.SampledPairs = cmp.Or(t.SampledPairs, part.SampledPairs)
		if part.Skip != "" {
			skippedOn = append(skippedOn, s.nodeNames[rank])
		}
		shiftSpans(part.Spans, -s.Origin)
		s.report.Timeline = append(s.report.Timeline, part.Spans...)
	}
	if len(t.Cells) > 0 && len(skippedOn) > 0 {
		t.SkippedOn = []report.SkippedNodes{{Count: len(skippedOn), Nodes: skippedOn, Reason: t.Reason}}
	}
	for i := range s.report.Nodes {
		node := &s.report.Nodes[i]
		if slices.Max(node.Ranks) < len(all) {
			addFacts(node, all)
			addNetworkFacts(node, all)
		}
	}
	s.noteOutage(&t)
	if spec.CrossesRails() {
		s.skipIfRailsAreApart(&t)
	}
	if s.baseline != nil {
		s.baseline.Expect(s.report.Nodes, &t)
	}
	if s.soakFindings != nil {
		s.soakFindings.SetInitial(&t)
	}
	return &t
}

func addFacts(node *report.Node, all []rankResults) {
	node.Buffers = nil
	node.PinnedBytes = 0
	for _, rank := range node.Ranks {
		facts := all[rank].Facts
		node.Buffers = append(node.Buffers, facts.Buffers...)
		node.PinnedBytes += facts.PinnedBytes
		node.Ungated = cmp.Or(node.Ungated, facts.Ungated)
	}
	for i := range node.GPUs {
		g := &node.GPUs[i]
		addObserved(g, all[g.Rank].Facts.GPUs[report.At(node.Name, report.PartGPU, g.Index)])
	}
}

func (s *session) record(t report.Test, cutShort bool) {
	if cutShort && len(t.Cells) == 0 && t.Reason == "" {
		return
	}
	t.CutShort = cutShort && len(t.Cells) > 0
	t.Summarize()
	s.report.Tests = append(s.report.Tests, t)
	s.OnTest(s.report)
}
