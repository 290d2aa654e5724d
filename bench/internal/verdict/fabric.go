package verdict

import (
	"slices"

	"gpubw/bench/report"
)

// fabricSkips holds the nodes whose pairs with other nodes were skipped, by cause. Only such cells show that nodes
// were in one job, and were not merged from several.
type fabricSkips struct {
	split, noIMEX, noNVML map[report.Place]bool
	// imexReason is the reason of the last cell that was skipped for want of IMEX.
	imexReason string
	// noMulticast holds why a node's broadcasts have failed, if that is because they could not be set up.
	noMulticast map[report.Place]string
}

func fabricSkipsOf(tests []report.Test) fabricSkips {
	s := fabricSkips{split: map[report.Place]bool{}, noIMEX: map[report.Place]bool{}, noNVML: map[report.Place]bool{}}
	s.noMulticast = map[report.Place]string{}
	for _, c := range allCells(tests) {
		var nodes map[report.Place]bool
		switch c.Cause {
		case report.CodeFabricSplit:
			nodes = s.split
		case report.CodeNoNVML:
			nodes = s.noNVML
		case report.CodeIMEX:
			nodes = s.noIMEX
			s.imexReason = c.Reason
		case report.CodeFabric:
			for _, node := range c.Blame {
				s.noMulticast[node] = c.Reason
			}
			continue
		default:
			continue
		}
		nodes[nodeOf(c.Src)] = true
		nodes[nodeOf(c.Dst)] = true
	}
	return s
}

// isDoctor reports whether the report only describes the nodes of one job, and has no cells to show what matters.
func isDoctor(o report.Options) bool { return o.Command == "doctor" }

const multicastAdvice = "NCCL will fail here too, unless NCCL_NVLS_ENABLE=0. Read Fabric Manager's log; if it was " +
	"restarted without a reset of the GPUs, reboot the node"

// fabricFindings reports what keeps the nodes of one job from sharing memory, and a node's GPUs from broadcasting.
func (top *topology) fabricFindings(o report.Options, skips fabricSkips) []report.Finding {
	findings := top.strayFindings(o, skips)
	var skippedForIMEX []report.Place
	channelMissing := false
	for i := range top.nodes {
		n := &top.nodes[i]
		place := placeOf(n)
		if lacksIMEXChannel(n) && (isDoctor(o) || skips.noIMEX[place]) {
			const message = "this process has no IMEX channel, so the node's GPUs cannot share memory with other nodes"
			findings = append(findings, Finding(report.CodeIMEX, report.SeverityWarn, message, place))
			channelMissing = true
		}
		if skips.noMulticast[place] != "" {
			f := Finding(report.CodeFabric, report.SeverityFail, skips.noMulticast[place], place)
			findings = append(findings, withAdvice(f, multicastAdvice))
		}
		if skips.noIMEX[place] {
			skippedForIMEX = append(skippedForIMEX, place)
		}
	}
	if skips.imexReason != "" && !channelMissing {
		// Every node has its channel, so the driver's refusal is all that is known.
		findings = append(findings, Finding(report.CodeIMEX, report.SeverityWarn, skips.imexReason, skippedForIMEX...))
	}
	return findings
}

func lacksIMEXChannel(n *report.Node) bool {
	inDomain := slices.ContainsFunc(n.GPUs, func(g report.GPU) bool { return g.Fabric != "" })
	return inDomain && n.IMEX != nil && !*n.IMEX
}
