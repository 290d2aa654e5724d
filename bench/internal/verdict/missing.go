package verdict

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// seesBus reports whether the node's account of its bus has every GPU, and not only those that the run could use.
func seesBus(n *report.Node) bool { return n.Bus != nil && !n.Bus.Unseen }

// onBus returns the GPUs on a node's bus that are in one of the states.
func onBus(n *report.Node, states ...report.BusState) []report.BusGPU {
	var gpus []report.BusGPU
	if n.Bus == nil {
		return nil
	}
	for _, g := range n.Bus.GPUs {
		if slices.Contains(states, g.State) {
			gpus = append(gpus, g)
		}
	}
	return gpus
}

// presentStates leaves out only the cards that the driver does not serve, such as an old one for a display.
var presentStates = []report.BusState{
	report.BusSelected, report.BusUnselected, report.BusHidden, report.BusVFIO, report.BusLost,
}

// presentGPUs counts the GPUs that a node has, whether or not the run could use them.
func presentGPUs(n *report.Node) int {
	return max(len(onBus(n, presentStates...)), len(n.GPUs)+len(n.Untested))
}

// addressesOf lists the PCI addresses of the GPUs that a node has, where they are known.
func addressesOf(n *report.Node) []string {
	var addresses []string
	for _, g := range onBus(n, presentStates...) {
		addresses = append(addresses, g.PCI)
	}
	for i := range n.GPUs {
		addresses = append(addresses, n.GPUs[i].PCI)
	}
	for _, g := range n.Untested {
		addresses = append(addresses, g.PCI)
	}
	slices.Sort(addresses)
	return slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == "" })
}

// fewerGPUsFinding fails a node for having fewer GPUs than a fuller one, which the message calls by that name.
func fewerGPUsFinding(n, fuller *report.Node, name string) report.Finding {
	message := fmt.Sprintf("it has %d GPU(s), and %s has %d", presentGPUs(n), name, presentGPUs(fuller))
	f := Finding(report.CodeMissingGPU, report.SeverityFail, message, placeOf(n))
	occupied := addressesOf(n)
	isOccupied := func(address string) bool { return slices.Contains(occupied, address) }
	vacant := slices.DeleteFunc(addressesOf(fuller), isOccupied)
	// Otherwise the two number their buses differently.
	if len(vacant) == presentGPUs(fuller)-presentGPUs(n) {
		f.Message += "; there is none at " + strings.Join(vacant, ", ")
		for _, address := range vacant {
			f.Devices = append(f.Devices, report.Device{Place: placeOf(n), PCI: address})
		}
	}
	return f
}

// missingFindings gives at most one finding to each node that lacks a GPU.
func (top *topology) missingFindings(o report.Options) []report.Finding {
	fullest := map[*product]*report.Node{}
	for _, g := range top.gpus {
		best := fullest[g.product]
		if best == nil || best != g.node && presentGPUs(g.node) > presentGPUs(best) {
			fullest[g.product] = g.node
		}
	}
	var findings []report.Finding
	for i := range top.nodes {
		n := &top.nodes[i]
		evidence := slices.Concat(lostFindings(n), top.countFindings(n, fullest), optionFindings(n, o))
		slices.SortStableFunc(evidence, bySeverity)
		if len(evidence) > 0 {
			findings = append(findings, evidence[0])
		}
	}
	return findings
}

// lostFindings returns at most one.
func lostFindings(n *report.Node) []report.Finding {
	lost := onBus(n, report.BusLost)
	if len(lost) == 0 {
		return nil
	}
	f := Finding(report.CodeMissingGPU, report.SeverityFail, "", placeOf(n))
	f.Message = fmt.Sprintf("%d of its %d GPUs fell off the bus or does not answer", len(lost), presentGPUs(n))
	var addresses []string
	for _, g := range lost {
		if g.PCI != "" {
			addresses = append(addresses, g.PCI)
			f.Devices = append(f.Devices, report.Device{Place: placeOf(n), PCI: g.PCI})
		}
	}
	if len(addresses) > 0 {
		f.Message += ": " + strings.Join(addresses, ", ")
	}
	f.Advice = "look for Xid 79 in dmesg, and power-cycle the node; if it happens again, have that GPU serviced"
	return []report.Finding{f}
}

// countFindings returns at most one, for a node with fewer GPUs than such nodes have.
func (top *topology) countFindings(n *report.Node, fullest map[*product]*report.Node) []report.Finding {
	gpus := top.gpusOf[n]
	if len(gpus) == 0 || !seesBus(n) {
		return nil
	}
	p := gpus[0].product
	count := presentGPUs(n)
	like := fullest[p]
	hasFullerLike := count < presentGPUs(like)
	isBoard := p.joinsAllPeers() || p.onSwitch || n.Bus.NVSwitches > 0
	// Boards come with four or eight GPUs, and are divided among guests by halves.
	hasOddSize := bits.OnesCount(uint(count)) != 1
	hasSameBoard := !n.Guest && seesBus(like) && like.Bus.NVSwitches == n.Bus.NVSwitches
	// From Blackwell on, a board's switches are not on its bus.
	hasSwitches := n.Bus.NVSwitches > 0 || p.onSwitch && p.wiring == switched
	f := Finding(report.CodeMissingGPU, report.SeverityFail, "", placeOf(n))
	switch {
	case isBoard && hasFullerLike && (hasOddSize || hasSameBoard):
		f = fewerGPUsFinding(n, like, nameOf(like))
	case n.Guest:
		return nil
	case hasSwitches && count < switchBoardGPUs:
		f.Message = fmt.Sprintf("it has %d GPU(s), and a board with NVSwitches is built with %d", count, switchBoardGPUs)
	case p.joinsAllPeers() && hasOddSize:
		f.Message = fmt.Sprintf("it has %d GPUs, and no board of this model is built with that many", count)
	case hasFullerLike && !like.Guest:
		// Machines with cards are built with any number.
		f = fewerGPUsFinding(n, like, nameOf(like))
		f.Severity = report.SeverityWarn
	default:
		return nil
	}
	return []report.Finding{f}
}

// optionFindings returns at most one, for a node that lacks GPUs which the options call for.
func optionFindings(n *report.Node, o report.Options) []report.Finding {
	var message string
	switch {
	case n.Problem != nil && n.Problem.Code != report.CodeNoGPU:
		return nil // without a driver its GPUs cannot be counted, and it fails anyway
	case presentGPUs(n) < o.GPUs:
		message = fmt.Sprintf("it has %d GPU(s), and --gpus asks for %d", presentGPUs(n), o.GPUs)
	case len(n.LacksDevices) > 0:
		message = "it has no GPU " + wordNumbers(n.LacksDevices) + ", which --devices names and other nodes have"
	default:
		return nil
	}
	return []report.Finding{Finding(report.CodeMissingGPU, report.SeverityFail, message, placeOf(n))}
}

// isSilent reports whether a node is known only from a line that says why it gave no report.
func isSilent(n report.Node) bool {
	return n.Problem != nil && n.Problem.Code == report.CodeMissingNode
}

// missingNodeFindings returns at most one, if fewer nodes have reported than the options call for.
func (top *topology) missingNodeFindings(o report.Options) []report.Finding {
	var silent []report.Place
	for _, n := range filter(top.nodes, isSilent) {
		silent = append(silent, placeOf(&n))
	}
	count := len(top.nodes) - len(silent)
	if count >= o.Nodes {
		return nil
	}
	message := fmt.Sprintf("there are results from %d node(s), and --nodes asks for %d", count, o.Nodes)
	return []report.Finding{Finding(report.CodeMissingNode, report.SeverityFail, message, silent...)}
}
