package verdict

import (
	"fmt"
	"slices"

	"gpubw/bench/report"
)

// conditions holds the readings that something limits, though nothing is broken. Each kind is grouped by place.
type conditions struct {
	inTurn, unsettled, lowMemory, aboveCeiling readingsByPlace
}

type readingsByPlace struct{ groups[report.Place, reading] }

func (c *conditions) add(r *reading) {
	cell := r.cell
	if r.state == aboveCeiling {
		c.aboveCeiling.add(nodeOf(r.ends[sender].part.where[0]), *r)
	}
	if r.test.Network {
		return
	}
	if cell.Cause == report.CodeNotConcurrent || ranInTurn(cell) && !mayRunInTurn(r.test, cell) {
		c.inTurn.add(nodeOf(r.ends[sender].part.where[0]), *r)
	}
	if cell.Unsettled && cell.CV != nil && !ranInTurn(cell) && !r.atEitherEnd(end.isBusy) {
		c.unsettled.add(nodeOf(r.ends[sender].part.where[0]), *r)
	}
	if cell.Cause == report.CodeLowMemory && len(cell.Blame) > 0 {
		c.lowMemory.add(cell.Blame[0], *r)
	}
}

func (c *conditions) findings() []report.Finding {
	return slices.Concat(
		c.inTurn.findings(notConcurrentFinding),
		c.unsettled.findings(noisyFinding),
		c.lowMemory.findings(lowMemoryFinding),
		c.aboveCeiling.findings(aboveCeilingFinding),
	)
}

// findings makes one finding for each place.
func (g *readingsByPlace) findings(describe func(report.Place, []reading) report.Finding) []report.Finding {
	var findings []report.Finding
	for p, readings := range g.all {
		findings = append(findings, describe(p, readings))
	}
	return findings
}

// mayRunInTurn reports whether a cell adds up the copies of one GPU's copy engines. Behind an NVSwitch one engine
// serves all its peers.
func mayRunInTurn(t *report.Test, c *report.Cell) bool {
	return t.Pattern == report.Total && c.Engine == report.EngineCE && !c.By.IsAll()
}

func notConcurrentFinding(node report.Place, readings []reading) report.Finding {
	message := fmt.Sprintf("in %d cells, transfers that should run at once ran in turn, "+
		"so each shows its bytes over the time that all took", len(readings))
	return Finding(report.CodeNotConcurrent, report.SeverityWarn, message, node)
}

func noisyFinding(node report.Place, readings []reading) report.Finding {
	// Readings that depend on the CPU are often unsteady on a healthy machine.
	severity := report.SeverityInfo
	worst := 0.0
	for i := range readings {
		if readings[i].rule.tight {
			severity = report.SeverityWarn
		}
		worst = max(worst, *readings[i].cell.CV)
	}
	message := fmt.Sprintf("the samples of %d cell(s) did not settle within their second; they vary by up to %.1f%%",
		len(readings), 100*worst)
	return Finding(report.CodeNoisy, severity, message, node)
}

func lowMemoryFinding(p report.Place, readings []reading) report.Finding {
	// A shrunken cell has a note, and a skipped one has a reason.
	first := readings[0].cell
	message := first.Note + first.Reason + andMore(len(readings), "affected")
	return Finding(report.CodeLowMemory, report.SeverityWarn, message, p)
}

func aboveCeilingFinding(node report.Place, readings []reading) report.Finding {
	r := readings[0]
	name := r.cell.Link
	if r.reference != nil {
		name = "the NVLinks of " + r.reference.model.name
	}
	message := fmt.Sprintf("%s -> %s reads %s GB/s, above the %s of %s: "+
		"the data took another way, or the ceiling is wrong",
		r.cell.Src, r.cell.Dst, figure(r.cell.Value), figure(r.standard().ceiling), name)
	return Finding(report.CodeAboveCeiling, report.SeverityWarn, message+andMore(len(readings), "above it"), node)
}
