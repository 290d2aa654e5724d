package verdict

import (
	"fmt"
	"slices"

	"gpubw/bench/report"
)

// peerSlowerFindings names the nodes on which some GPUs reach each other faster through the host than as peers. A node
// that a known finding fails gets none.
func peerSlowerFindings(tests []report.Test, known []report.Finding) []report.Finding {
	staged := map[[2]report.Place]float64{}
	for t, c := range allCells(tests) {
		if t.Staged && showsPlainCopy(t, c) {
			pair := endsOf(c)
			staged[pair] = max(staged[pair], c.Value)
		}
	}
	var slower groups[report.Place, *report.Cell]
	for t, c := range allCells(tests) {
		if len(staged) > 0 && !t.Staged && showsPlainCopy(t, c) && c.Value < peerSlowerShare*staged[endsOf(c)] {
			slower.add(nodeOf(c.Src), c)
		}
	}
	disturbed := knownCausesOf(known).disturbed
	var findings []report.Finding
	for node, cells := range slower.all {
		if disturbed[node] {
			continue
		}
		c := cells[0]
		message := fmt.Sprintf("%s -> %s reads %.1f GB/s with peer access, and %.1f through the host%s",
			c.Src, c.Dst, c.Value, staged[endsOf(c)], andMore(len(cells), "slower"))
		findings = append(findings, Finding(report.CodePeerSlower, report.SeverityWarn, message, node))
	}
	return findings
}

func endsOf(c *report.Cell) [2]report.Place { return [2]report.Place{c.Src, c.Dst} }

// showsPlainCopy reports whether a cell is the rate of large one-way copies by a copy engine.
func showsPlainCopy(t *report.Test, c *report.Cell) bool {
	isCopy := t.Pattern == report.OneWay && t.Unit == report.GBps && c.Engine == report.EngineCE
	isLarge := c.Bytes >= leastFailingBytes || isImported(c)
	return isCopy && isLarge && c.Status == report.Measured && c.Src != c.Dst
}

// peerAccessFindings tells, in doctor, whether it is normal that a node's GPUs have no peer access at all.
func (top *topology) peerAccessFindings(o report.Options) []report.Finding {
	if !isDoctor(o) {
		return nil
	}
	var findings []report.Finding
	for i := range top.nodes {
		n := &top.nodes[i]
		gpus := top.gpusOf[n]
		// GPUs that NVLink should join have findings of their own.
		if !lacksPeerAccess(gpus) || gpus[0].product.joinsAllPeers() {
			continue
		}
		f := Finding(report.CodeNoPeerAccess, report.SeverityInfo,
			"its GPUs have no peer access, which is normal for GeForce cards: their driver does not offer it over PCIe",
			placeOf(n))
		if slices.ContainsFunc(gpus, func(g *gpu) bool { return !geForce.MatchString(g.Name) }) {
			f.Message = "its GPUs have no peer access, though cards other than GeForce usually have it; " +
				"a virtual machine, the chipset or a mix of models can be the reason"
		}
		findings = append(findings, f)
	}
	return findings
}

// lacksPeerAccess reports whether some of the GPUs see each other, and none can address another.
func lacksPeerAccess(gpus []*gpu) bool {
	anyPair := false
	for _, g := range gpus {
		if slices.ContainsFunc(g.Peers, func(p report.Peer) bool { return p.Access }) {
			return false
		}
		anyPair = anyPair || len(g.Peers) > 0
	}
	return anyPair
}
