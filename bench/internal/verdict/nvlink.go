package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpubw/bench/report"
)

// wantedNVLinks returns how many of a GPU's NVLinks should be up: as many as its model or any of its siblings has.
func wantedNVLinks(g *gpu) int { return max(g.product.nvlinks, g.product.mostNVLinks) }

// A shortfall is the NVLinks that a GPU lacks, or that several all lack.
type shortfall struct {
	count, wanted int
	// down lists the links that are down, if their numbers are known. It includes any that the model never uses.
	down []int
}

// shortfallOf returns the zero shortfall if the GPU has all its links, or needs none.
func shortfallOf(g *gpu) shortfall {
	l := g.NVLink
	if l == nil || l.Active >= wantedNVLinks(g) || l.Active == 0 && !needsNVLinks(g) {
		return shortfall{}
	}
	return shortfall{count: wantedNVLinks(g) - l.Active, wanted: wantedNVLinks(g), down: g.NVLinksDown}
}

// needsNVLinks reports whether it is remarkable that none of a GPU's links is up. That is how cards without a bridge
// look, and so does a machine or a guest with one GPU of a board.
func needsNVLinks(g *gpu) bool {
	return g.NVLink.MostActive > 0 || g.product.wiring >= meshed && presentGPUs(g.node) > 1
}

// sharedShortfall returns the links that every GPU of a node lacks, which points away from the GPUs.
func sharedShortfall(gpus []*gpu) shortfall {
	if len(gpus) == 0 || presentGPUs(gpus[0].node) < 2 {
		return shortfall{}
	}
	shared := shortfallOf(gpus[0])
	if shared.count == 0 || gpus[0].product.wiring == bridged {
		return shortfall{}
	}
	unused := max(0, len(shared.down)-shared.count)
	// MostActive also covers the GPUs that were not selected.
	shared.count = shared.wanted - gpus[0].NVLink.MostActive
	for _, g := range gpus {
		own := shortfallOf(g)
		shared.count = min(shared.count, own.count)
		if len(own.down) > 0 {
			shared.down = slices.DeleteFunc(slices.Clone(shared.down), func(n int) bool { return !slices.Contains(own.down, n) })
			shared.count = min(shared.count, len(shared.down)-unused)
		}
	}
	if shared.count <= 0 {
		return shortfall{}
	}
	return shared
}

// whichLinks ends a message with the numbers of the links.
func (s shortfall) whichLinks() string {
	if len(s.down) == 0 || s.count == s.wanted {
		return ""
	}
	text := "; down: " + wordNumbers(s.down)
	if len(s.down) > s.count {
		text += fmt.Sprintf(", of which %d by design", len(s.down)-s.count)
	}
	return text
}

func wordNumbers(numbers []int) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, ", ")
}

// nvlinkFindings reports the NVLinks that are down, at the largest thing that lacks them: a rack, a node or a GPU.
func (top *topology) nvlinkFindings() []linkFinding {
	shared := map[*report.Node]shortfall{}
	var byDomain groups[string, *report.Node]
	var own []report.Finding
	for i := range top.nodes {
		n := &top.nodes[i]
		gpus := top.gpusOf[n]
		if len(gpus) == 0 {
			continue
		}
		shared[n] = sharedShortfall(gpus)
		byDomain.add(gpus[0].Fabric, n)
		own = append(own, top.ownShortfallFindings(gpus, shared[n])...)
		own = append(own, unknownModelFindings(gpus[0])...)
	}
	var findings []report.Finding
	for domain, nodes := range byDomain.all {
		findings = append(findings, top.sharedShortfallFindings(domain, nodes, shared)...)
	}
	var ofLinks []linkFinding
	for _, f := range append(findings, own...) {
		ofLinks = append(ofLinks, linkFinding{Finding: f, link: nvlinks})
	}
	return ofLinks
}

// sharedShortfallFindings reports on the nodes of one NVLink domain, or on those that are in none.
func (top *topology) sharedShortfallFindings(
	domain string, nodes []*report.Node, shared map[*report.Node]shortfall,
) []report.Finding {
	first := shared[nodes[0]]
	differs := func(n *report.Node) bool {
		return shared[n].count != first.count || !slices.Equal(shared[n].down, first.down)
	}
	if domain != "" && len(nodes) > 1 && first.count > 0 && !slices.ContainsFunc(nodes, differs) {
		message := fmt.Sprintf("every GPU of the domain's %d nodes lacks the same %d of its %d NVLinks, "+
			"which points to an NVSwitch of the rack%s", len(nodes), first.count, first.wanted, first.whichLinks())
		f := Finding(report.CodeNVLinkDown, report.SeverityFail, message)
		for _, n := range nodes {
			f.Where = append(f.Where, placeOf(n))
		}
		f.Advice = "look at the rack's switch trays and their logs; the nodes are probably not at fault"
		return []report.Finding{f}
	}
	var findings []report.Finding
	for _, n := range nodes {
		if shared[n].count > 0 {
			findings = append(findings, nodeShortfallFinding(top.gpusOf[n][0], shared[n]))
		}
	}
	return findings
}

// nodeShortfallFinding reports the links that all the GPUs of g's node lack.
func nodeShortfallFinding(g *gpu, s shortfall) report.Finding {
	message := fmt.Sprintf("every GPU lacks the same %d of its %d NVLinks", s.count, s.wanted)
	switch {
	case s.count == s.wanted:
		message = fmt.Sprintf("all %d NVLinks of every GPU are down", s.wanted)
	case g.product.onSwitch:
		message += ", which points to an NVSwitch"
	}
	f := Finding(report.CodeNVLinkDown, report.SeverityFail, message+s.whichLinks(), placeOf(g.node))
	f.Advice = "see whether Fabric Manager runs, and read its log and the SXid errors in dmesg; " +
		"if the links stay down after a restart, have the baseboard serviced"
	if g.product.wiring == racked {
		f.Advice = "reseat the node in its rack, and look at the logs of the switch trays"
	}
	return softenForPartOfABoard(f, g)
}

// softenForPartOfABoard makes a warning of links that may be down because the machine has only part of a board.
func softenForPartOfABoard(f report.Finding, g *gpu) report.Finding {
	reachesSwitch := func(other report.GPU) bool { return other.NVLink != nil && other.NVLink.ToSwitch > 0 }
	onSwitch := slices.ContainsFunc(g.node.GPUs, reachesSwitch) || g.node.Bus != nil && g.node.Bus.NVSwitches > 0
	boardGPUs := switchBoardGPUs
	if g.product.wiring == racked {
		boardGPUs = directBoardGPUs
	}
	partInGuest := g.node.Guest && presentGPUs(g.node) < boardGPUs
	onAdapters := g.product.wiring == meshed && g.NVLink.MostActive == 0
	if !onSwitch && (partInGuest || onAdapters) {
		f.Severity = report.SeverityWarn
		f.Advice = "that is right if the machine has only some of a board's GPUs: compare with another of the same kind"
	}
	return f
}

// ownShortfallFindings reports the GPUs of a node that lack more links than all of them do.
func (top *topology) ownShortfallFindings(gpus []*gpu, shared shortfall) []report.Finding {
	var findings []report.Finding
	for _, g := range gpus {
		s := shortfallOf(g)
		if s.count <= shared.count {
			continue
		}
		f := gpuShortfallFinding(g, s)
		// A link between two cards is down at both ends, and nothing tells which end is at fault.
		partner := bridgePartner(g, gpus)
		if partner != nil && shortfallOf(partner).count == s.count {
			if partner.Index < g.Index {
				continue
			}
			f.Where = append(f.Where, partner.place)
		}
		findings = append(findings, f)
	}
	return findings
}

// bridgePartner returns the GPU that all of g's links lead to, if there is one.
func bridgePartner(g *gpu, gpus []*gpu) *gpu {
	for _, other := range gpus {
		via := connection(g, other)
		if via.Route == report.ViaNVLink && via.Links == g.NVLink.Active {
			return other
		}
	}
	return nil
}

func gpuShortfallFinding(g *gpu, s shortfall) report.Finding {
	if g.NVLink.Active == 0 && !g.product.onSwitch && !g.isModule() {
		message := fmt.Sprintf("all %d of its NVLinks are down; that is right only if it has no bridge", s.wanted)
		return withAdvice(Finding(report.CodeNVLinkDown, report.SeverityWarn, message, g.place), bridgeAdvice)
	}
	message := fmt.Sprintf("%d of its %d NVLinks are up%s", g.NVLink.Active, s.wanted, s.whichLinks())
	f := Finding(report.CodeNVLinkDown, report.SeverityFail, message, g.place)
	if !g.product.onSwitch && !g.isModule() {
		return withAdvice(f, bridgeAdvice)
	}
	return softenForPartOfABoard(f, g)
}

const bridgeAdvice = "power off, and see that every NVLink bridge of the card is fitted and seated"

// unknownModelFindings warns of a node whose first GPU has links down, where nothing tells how many should be up.
func unknownModelFindings(g *gpu) []report.Finding {
	l := g.NVLink
	if l == nil || g.product.nvlinks > 0 || l.Active == 0 || l.Active < wantedNVLinks(g) || l.Active >= l.Links {
		return nil
	}
	message := fmt.Sprintf("no GPU of this model has more than %d of its %d NVLinks up: "+
		"some models are built that way, but a dead NVSwitch looks the same", l.Active, l.Links)
	return []report.Finding{Finding(report.CodeNVLinkDown, report.SeverityWarn, message, placeOf(g.node))}
}

func hasC2C(g *gpu) bool { return g.C2CRate > 0 || g.C2C != nil }

// fullC2CRate returns the rate that a GPU's C2C links should have together.
func fullC2CRate(g *gpu) float64 {
	full := max(g.C2CRate, g.product.c2cRate)
	if g.C2C != nil && len(g.C2C.Down) > 0 {
		// Machines differ in how many links they give one model, so siblings count only beside links that are down.
		full = max(full, g.product.mostC2CRate)
	}
	return full
}

// c2cFindings returns at most one.
func c2cFindings(g *gpu) []linkFinding {
	anyDown := g.C2C != nil && g.C2C.Active < g.C2C.Links
	rateKnown := g.C2CRate > 0 || anyDown && g.C2C.Active == 0
	var f report.Finding
	switch {
	case rateKnown && g.C2CRate < leastC2CShare*fullC2CRate(g):
		message := fmt.Sprintf("its C2C links to the CPU carry %.0f GB/s, and should carry %.0f", g.C2CRate, fullC2CRate(g))
		f = Finding(report.CodeNVLinkDown, report.SeverityFail, message, g.place)
	case anyDown && g.product.c2cRate == 0:
		message := fmt.Sprintf("%d of its %d C2C links to the CPU are up; some models may be built that way",
			g.C2C.Active, g.C2C.Links)
		f = Finding(report.CodeNVLinkDown, report.SeverityWarn, message, g.place)
	default:
		return nil
	}
	if anyDown && len(g.C2C.Down) > 0 {
		f.Message += "; down: " + wordNumbers(g.C2C.Down)
	}
	f.Advice = "see nvidia-smi c2c --status, and " + moduleAdvice
	return []linkFinding{{Finding: f, link: c2c}}
}
