package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// nodeFindings reports what each node's inventory shows, apart from the GPUs that were used.
func (top *topology) nodeFindings(skips fabricSkips) []report.Finding {
	var findings []report.Finding
	for i := range top.nodes {
		n := &top.nodes[i]
		findings = append(findings, unusableFindings(n)...)
		if len(n.GPUs) > 0 {
			findings = append(findings, softwareFindings(n, skips)...)
		}
	}
	return findings
}

// gpuFindings reports the state of each GPU, apart from its links. inDoubt holds the busy ones that read low.
func (top *topology) gpuFindings(o report.Options, inDoubt map[*gpu]bool) []report.Finding {
	var findings []report.Finding
	for _, g := range top.gpus {
		if g.Processes > 0 && g.isUsed() {
			findings = append(findings, busyFinding(g, inDoubt[g] || isDoctor(o)))
		}
		if len(g.Throttled) > 0 {
			findings = append(findings, throttledFinding(g))
		}
		findings = append(findings, memoryErrorFindings(g)...)
		if g.NoKernels != "" {
			message := g.NoKernels + ", so only its copy engines were measured, with launch cost in the timing"
			findings = append(findings, Finding(report.CodeNoKernels, report.SeverityWarn, message, g.place))
		}
	}
	return findings
}

func busyFinding(g *gpu, inDoubt bool) report.Finding {
	message := fmt.Sprintf("%d other process(es) were using it", g.Processes)
	if inDoubt {
		return Finding(report.CodeBusy, report.SeverityWarn, message+", so a low reading says nothing of its links", g.place)
	}
	return Finding(report.CodeBusy, report.SeverityInfo, message+", and none of its readings was low", g.place)
}

// hardwareThrottles are the reasons that only a fault of cooling or power gives.
var hardwareThrottles = []report.ThrottleReason{
	report.ThrottleHardwareSlowdown, report.ThrottleHardwareThermal, report.ThrottlePowerBrake,
}

func throttledFinding(g *gpu) report.Finding {
	message := "its clocks were held down by " + strings.Join(g.Throttled, " and ")
	f := Finding(report.CodeThrottled, report.SeverityWarn, message, g.place)
	if g.Clocks == nil {
		return f
	}
	if g.Clocks.SM > 0 && g.Clocks.MaxSM > 0 {
		f.Message += fmt.Sprintf(", to %d of %d MHz", g.Clocks.SM, g.Clocks.MaxSM)
	}
	if slices.Equal(g.Clocks.Reasons, []report.ThrottleReason{report.ThrottlePowerCap}) {
		f.Severity = report.SeverityInfo
		f.Advice = "that is normal under load; nvidia-smi -q -d POWER shows the limit"
	}
	for _, reason := range g.Clocks.Reasons {
		if slices.Contains(hardwareThrottles, reason) {
			f.Severity = report.SeverityFail
			f.Advice = "the hardware is protecting itself: check the node's power supplies, their cables and the cooling"
		}
	}
	return f
}

// mixedDriverFindings reports the nodes that run another driver than most of those with their GPU model.
func (top *topology) mixedDriverFindings() []report.Finding {
	var byProduct groups[*product, *report.Node]
	for i := range top.nodes {
		n := &top.nodes[i]
		// Other programs' logs have no ranks, and need not be from one site.
		if len(n.GPUs) > 0 && n.DriverVersion != "" && len(n.Ranks) > 0 {
			byProduct.add(top.gpusOf[n][0].product, n)
		}
	}
	var findings []report.Finding
	for _, nodes := range byProduct.all {
		var byVersion groups[string, report.Place]
		for _, n := range nodes {
			byVersion.add(n.DriverVersion, placeOf(n))
		}
		usual := slices.MaxFunc(byVersion.keys, func(a, b string) int {
			return cmp.Compare(len(byVersion.values[a]), len(byVersion.values[b]))
		})
		for version, places := range byVersion.all {
			if version != usual {
				message := fmt.Sprintf("the driver is %s here, and %s on %d node(s) with the same GPU model",
					version, usual, len(byVersion.values[usual]))
				findings = append(findings, Finding(report.CodeMixedDrivers, report.SeverityWarn, message, places...))
			}
		}
	}
	return findings
}

// unusableFindings reports a node, and each of its GPUs, that could not be used.
func unusableFindings(n *report.Node) []report.Finding {
	var findings []report.Finding
	if n.Problem != nil {
		f := Finding(n.Problem.Code, report.SeverityFail, n.Problem.Reason, placeOf(n))
		if f.Code == report.CodeNoGPU {
			f.Severity = report.SeverityInfo
			f.Message = "no GPU was measured: " + n.Problem.Reason
		}
		if n.Problem.Masked || isSilent(*n) {
			f.Severity = report.SeverityWarn
		}
		findings = append(findings, withAdvice(f, n.Problem.Advice))
	}
	for _, g := range n.Untested {
		severity := report.SeverityWarn
		switch g.Code {
		case report.CodeDeviceError, report.CodeTimeout:
			severity = report.SeverityFail
		case report.CodeBusy:
			severity = report.SeverityInfo
		}
		f := Finding(g.Code, severity, "it was not tested: "+g.Reason, report.At(nameOf(n), report.PartGPU, g.Index))
		findings = append(findings, withAdvice(f, g.Advice))
	}
	return findings
}

func softwareFindings(n *report.Node, skips fabricSkips) []report.Finding {
	var findings []report.Finding
	hung := slices.ContainsFunc(n.GPUs, func(g report.GPU) bool { return g.NVMLHung })
	if n.NoNVML != "" && !hung {
		findings = append(findings, noNVMLFinding(n, skips))
	}
	if n.Confidential {
		const message = "confidential computing encrypts host traffic on its way, so host rates are not judged"
		findings = append(findings, Finding(report.CodeConfidential, report.SeverityInfo, message, placeOf(n)))
	}
	if n.Ungated != "" {
		message := "work ran without a gate, so launch cost is in the timing: " + n.Ungated
		findings = append(findings, Finding(report.CodeUngated, report.SeverityWarn, message, placeOf(n)))
	}
	if n.IOMMU == "translated" && slices.ContainsFunc(n.GPUs, hasPCIePeer) {
		const message = "the IOMMU translates the GPUs' addresses, which can slow or break peer access over PCIe"
		findings = append(findings, Finding(report.CodeIOMMU, report.SeverityInfo, message, placeOf(n)))
	}
	return findings
}

func hasPCIePeer(g report.GPU) bool {
	return slices.ContainsFunc(g.Peers, func(p report.Peer) bool { return p.Access && p.Route.IsPCIe() })
}

func noNVMLFinding(n *report.Node, skips fabricSkips) report.Finding {
	message := "NVML is not available (" + n.NoNVML + "), so the links and their ceilings are unknown"
	f := Finding(report.CodeNoNVML, report.SeverityInfo, message, placeOf(n))
	if skips.noNVML[placeOf(n)] {
		f.Severity = report.SeverityWarn
		f.Message += "; its links to other nodes were not measured"
	}
	if strings.HasPrefix(n.OS, "windows") {
		f.Advice = "hold the readings against a healthy machine's with gpubw check --expect"
	}
	return f
}
