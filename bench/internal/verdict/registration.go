package verdict

import (
	"fmt"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// registrationFindings reports the GPUs whose links are up, and that cannot use the switches as they should. If all
// of a node's GPUs fare alike, the finding is the node's.
func (top *topology) registrationFindings() []linkFinding {
	var findings []linkFinding
	add := func(message string, where report.Place, g *gpu) {
		f := Finding(report.CodeFabric, report.SeverityFail, message, where)
		// A GPU that is alone needs no switch, and may be left waiting for good.
		if len(top.gpusOf[g.node]) == 1 && g.Registration.State == report.RegistrationInProgress {
			f.Severity = report.SeverityWarn
		}
		findings = append(findings, linkFinding{Finding: f, link: nvlinks})
	}
	for i := range top.nodes {
		n := &top.nodes[i]
		var byTrouble groups[string, *gpu]
		for _, g := range top.gpusOf[n] {
			byTrouble.add(registrationTrouble(g), g)
		}
		for trouble, gpus := range byTrouble.all {
			switch {
			case trouble == "":
			case len(gpus) > 1 && len(gpus) == len(top.gpusOf[n]):
				add("on every GPU, "+trouble, placeOf(n), gpus[0])
			default:
				for _, g := range gpus {
					add(trouble, g.place, g)
				}
			}
		}
	}
	return findings
}

// registrationTrouble words what is wrong with a GPU's standing in the fabric, if anything is.
func registrationTrouble(g *gpu) string {
	r := g.Registration
	if r == nil || g.NVLink == nil || g.NVLink.Active == 0 {
		// A GPU without links cannot register, and is reported for its links if it should have any.
		return ""
	}
	refused := slices.ContainsFunc(g.Peers, func(p report.Peer) bool { return !p.Access })
	switch {
	case r.State == report.RegistrationFailed:
		return strings.TrimSuffix("registration with the NVSwitch fabric failed: "+r.Error, ": ")
	case r.State == report.RegistrationInProgress:
		return "registration with the NVSwitch fabric has not finished, although the NVLinks are up"
	case r.State == report.RegistrationNotStarted && refused:
		return "registration with the NVSwitch fabric has not started, and peer access is refused"
	}
	var faults []string
	for _, fault := range r.Health {
		explainedByLinks := fault == report.FabricDegraded && shortfallOf(g).count > 0
		if !explainedByLinks {
			faults = append(faults, string(fault))
		}
	}
	if len(faults) == 0 {
		return ""
	}
	return fmt.Sprintf("NVML finds the NVSwitch fabric unhealthy (%s)", strings.Join(faults, ", "))
}
