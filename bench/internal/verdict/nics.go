package verdict

import (
	"fmt"
	"iter"
	"slices"

	"gpubw/bench/report"
)

// This file has the findings that follow from the inventory of NICs.

func (top *topology) allNICs() iter.Seq2[*report.Node, *report.NIC] {
	return func(yield func(*report.Node, *report.NIC) bool) {
		for i := range top.nodes {
			node := &top.nodes[i]
			for k := range node.NICs {
				if !yield(node, &node.NICs[k]) {
					return
				}
			}
		}
	}
}

func isUsableRDMA(nic report.NIC) bool { return nic.Kind.IsRDMA() && nic.State == report.NICUp }

// isRail reports whether a NIC is there for a GPU's traffic.
func isRail(nic report.NIC) bool { return nic.Kind.IsRDMA() && nic.GPUPCI != "" }

func isUsableRail(nic report.NIC) bool { return isRail(nic) && nic.State == report.NICUp }

// likeRails returns the rails of a node that are of a NIC's model.
func likeRails(node *report.Node, nic *report.NIC) []report.NIC {
	return filter(node.NICs, func(other report.NIC) bool { return isRail(other) && other.Model == nic.Model })
}

func describeNIC(nic *report.NIC) string {
	if nic.Rate <= 0 {
		return nic.Name
	}
	return fmt.Sprintf("%s (%s, %g Gbit/s)", nic.Name, nicKindNames[nic.Kind], 8*nic.Rate)
}

// A port is the same for the NICs that have one place in like nodes.
type port struct{ name, model, pci string }

func portOf(nic *report.NIC) port { return port{name: nic.Name, model: nic.Model, pci: nic.PCI} }

func (top *topology) nicFindings(o report.Options) []report.Finding {
	if o.NoNetwork {
		return nil
	}
	states := map[port]map[report.NICState]int{}
	for _, nic := range top.allNICs() {
		if states[portOf(nic)] == nil {
			states[portOf(nic)] = map[report.NICState]int{}
		}
		states[portOf(nic)][nic.State]++
	}
	var findings []report.Finding
	for node, nic := range top.allNICs() {
		findings = append(findings, downNICFindings(node, nic, states[portOf(nic)])...)
		findings = append(findings, top.lostLinkFindings(node, nic)...)
		findings = append(findings, nicRateFindings(node, nic)...)
		findings = append(findings, nicErrorFindings(node, nic)...)
	}
	return slices.Concat(findings, top.missingNICFindings(), top.silenceFindings())
}

// silenceFindings only warns, since a process that is held up falls silent too.
func (top *topology) silenceFindings() []report.Finding {
	var findings []report.Finding
	for i := range top.nodes {
		n := &top.nodes[i]
		if n.FellSilent {
			const message = "the job heard nothing from it for 5 s or more, while the other nodes were heard"
			f := Finding(report.CodeTimeout, report.SeverityWarn, message, placeOf(n))
			findings = append(findings, withAdvice(f, "look for an outage in its switch port's log, and for a stall in dmesg"))
		}
	}
	return findings
}

func losesPackets(nic *report.NIC) bool { return nic.RetriesPerS > mostRetriesPerSecond }

// nicErrorFindings returns at most one. Old counts that stand still are no fault.
func nicErrorFindings(node *report.Node, nic *report.NIC) []report.Finding {
	f := Finding(report.CodeNICErrors, report.SeverityWarn, "", nicPlace(node, nic))
	switch {
	case nic.NewErrors > nic.LinkDowns:
		f.Message = fmt.Sprintf("the error counters of %s rose by %d while it was measured", nic.Name, nic.NewErrors)
	case losesPackets(nic):
		f.Message = fmt.Sprintf("%s had to send lost packets again %s times a second while it was measured",
			nic.Name, figure(nic.RetriesPerS))
		f.Advice = "packets can be lost anywhere on their way: look at its partners' findings and the switches' counters, " +
			"and on RoCE at flow control (PFC)"
	default:
		return nil
	}
	return []report.Finding{f}
}

// downNICFindings returns at most one, for a port that is down and should be in use. like counts the states of the same
// port on all nodes.
func downNICFindings(node *report.Node, nic *report.NIC, like map[report.NICState]int) []report.Finding {
	if nic.State != report.NICDown || nic.Expected == report.NICDown {
		return nil
	}
	rails := likeRails(node, nic)
	up := len(filter(rails, isUsableRDMA))
	f := Finding(report.CodeNICDown, report.SeverityFail, "", nicPlace(node, nic))
	switch {
	case nic.Expected == report.NICUp:
		f.Message = nic.Name + " is down, and it was up in the baseline or when the run began"
	// A rail's port is in use wherever it is up. Any other may have been cabled on a few nodes only.
	case like[report.NICUp] >= like[report.NICDown], isRail(*nic) && like[report.NICUp] > 0:
		f.Message = fmt.Sprintf("%s is down, and it is up on %d like node(s)", nic.Name, like[report.NICUp])
	case isRail(*nic) && up > 0:
		f.Message = fmt.Sprintf("%s is down, and %d of the node's %d like NICs beside GPUs are up", nic.Name, up, len(rails))
		f.Advice += ". If it is left unused on purpose, save a baseline and check with --expect"
		if float64(len(rails)-up) > mostDownRailShare*float64(len(rails)) {
			f.Severity = report.SeverityWarn
		}
	default:
		return nil
	}
	if !nic.Kind.IsRDMA() {
		f.Severity = report.SeverityWarn
	}
	if f.Severity == report.SeverityFail {
		f.FailedPaths = []report.Aspect{report.AspectRail}
	}
	return []report.Finding{f}
}

// lostLinkFindings returns at most one, for a port that has been down and is up again.
func (top *topology) lostLinkFindings(node *report.Node, nic *report.NIC) []report.Finding {
	if nic.LinkDowns == 0 || nic.State != report.NICUp {
		return nil
	}
	message := fmt.Sprintf("%s lost its link %d time(s) during the run", nic.Name, nic.LinkDowns)
	f := Finding(report.CodeNICDown, report.SeverityFail, message, nicPlace(node, nic))
	switch {
	case isRail(*nic):
		f.FailedPaths = []report.Aspect{report.AspectRail}
	case slices.Contains(top.usualNICs[placeOf(node)], nic):
		f.FailedPaths = []report.Aspect{report.AspectNetwork}
	default:
		f.Severity = report.SeverityWarn
	}
	return []report.Finding{f}
}

// nicRateFindings returns at most one, for a rail that has trained to less than the like rails of its node.
func nicRateFindings(node *report.Node, nic *report.NIC) []report.Finding {
	if !isRail(*nic) || nic.State != report.NICUp || nic.Rate <= 0 {
		return nil
	}
	fastest := 0.0
	for _, other := range likeRails(node, nic) {
		fastest = max(fastest, other.Rate)
	}
	if nic.Rate >= fastest {
		return nil
	}
	message := fmt.Sprintf("%s has trained to %g Gbit/s, and like NICs of its node to %g", nic.Name, 8*nic.Rate, 8*fastest)
	return []report.Finding{Finding(report.CodeNICRate, report.SeverityWarn, message, nicPlace(node, nic))}
}

// missingNICFindings warns of the nodes that have fewer RDMA ports than most of those with the same GPUs.
func (top *topology) missingNICFindings() []report.Finding {
	type sameGPUs struct {
		model string
		count int
	}
	var likeNodes groups[sameGPUs, *report.Node]
	for i := range top.nodes {
		node := &top.nodes[i]
		if len(node.GPUs) > 0 && len(node.NICs) > 0 {
			likeNodes.add(sameGPUs{model: node.GPUs[0].Name, count: len(node.GPUs)}, node)
		}
	}
	var findings []report.Finding
	for _, nodes := range likeNodes.all {
		counts := make([]int, len(nodes))
		for i, node := range nodes {
			counts[i] = len(filter(node.NICs, func(nic report.NIC) bool { return nic.Kind.IsRDMA() }))
		}
		usual := slices.Sorted(slices.Values(counts))[(len(counts)-1)/2]
		for i, node := range nodes {
			if counts[i] < usual {
				message := fmt.Sprintf("it has %d RDMA port(s), and most like nodes have %d", counts[i], usual)
				findings = append(findings, Finding(report.CodeNICDown, report.SeverityWarn, message, placeOf(node)))
			}
		}
	}
	return findings
}

// narrowLink words a NIC's PCIe link, after a prefix, if that has trained below what card and slot allow.
func narrowLink(nic *report.NIC, prefix string) string {
	p := nic.PCIe
	if p == nil || p.Gen >= p.SlotGen && p.Width >= p.SlotWidth {
		return ""
	}
	return fmt.Sprintf("%sPCIe Gen%d x%d, where Gen%d x%d is possible", prefix, p.Gen, p.Width, p.SlotGen, p.SlotWidth)
}

// narrowNICFindings warns of the RDMA NICs whose PCIe links have trained badly, unless they have failed.
func (top *topology) narrowNICFindings(causes knownCauses) []report.Finding {
	var findings []report.Finding
	for node, nic := range top.allNICs() {
		link := narrowLink(nic, " runs at ")
		if link == "" || !isUsableRDMA(*nic) || causes.failing[nicPlace(node, nic)] {
			continue
		}
		code := report.CodePCIeGen
		if nic.PCIe.Width < nic.PCIe.SlotWidth {
			code = report.CodePCIeWidth
		}
		findings = append(findings, Finding(code, report.SeverityWarn, nic.Name+link, nicPlace(node, nic)))
	}
	return findings
}
