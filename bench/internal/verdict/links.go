package verdict

import (
	"cmp"
	"slices"

	"gpubw/bench/report"
)

// A linkSet is some of the links that a GPU's data can cross.
type linkSet uint8

const (
	ownPCIe   linkSet = 1 << iota // the GPU's own PCIe link
	upperPCIe                     // the PCIe links above that
	c2c
	nvlinks

	hostLinks = ownPCIe | upperPCIe | c2c
)

// A linkFinding is a finding about one link of the GPUs at its places.
type linkFinding struct {
	report.Finding
	link linkSet
}

// linkFindings reports the links that are less than they should be, or that count errors.
func (top *topology) linkFindings() []linkFinding {
	var findings []linkFinding
	for i := range top.nodes {
		n := &top.nodes[i]
		for _, g := range top.gpusOf[n] {
			findings = append(findings, slices.Concat(pcieFindings(g), c2cFindings(g), linkErrorFindings(g))...)
		}
		hops := top.hopsOf(n)
		for _, h := range hops {
			findings = append(findings, slices.Concat(h.findings(), h.errorFindings())...)
		}
		findings = append(findings, narrowByDesignFindings(hops)...)
	}
	return slices.Concat(findings, top.nvlinkFindings(), top.registrationFindings())
}

// failLinks returns the findings about links, and marks in each GPU the links that they fail.
func (top *topology) failLinks() []report.Finding {
	var findings []report.Finding
	for _, f := range top.linkFindings() {
		for _, p := range f.Where {
			for _, g := range top.gpusOf[top.byName[p.Node()]] {
				if f.Severity == report.SeverityFail && isAmong(g.place, []report.Place{p}) {
					g.failed |= f.link
					f.FailedPaths = unionOf(f.FailedPaths, pathsOver(g, f.link))
				}
			}
		}
		findings = append(findings, f.Finding)
	}
	return findings
}

// pathsOver lists the kinds of path that cross one of a GPU's links.
func pathsOver(g *gpu, l linkSet) []report.Aspect {
	switch {
	case l == nvlinks && g.Fabric != "":
		return []report.Aspect{report.AspectPeerLink, report.AspectDomain}
	case l == nvlinks:
		return []report.Aspect{report.AspectPeerLink}
	case l != c2c && hasPCIePeer(*g.GPU):
		return []report.Aspect{report.AspectHostLink, report.AspectPeerLink}
	}
	return []report.Aspect{report.AspectHostLink}
}

// linksBetween returns the links of two GPUs that lie between them. With no NVLink left, their data goes round by PCIe.
func linksBetween(a, b *gpu) linkSet {
	var links linkSet
	route := connection(a, b).Route
	switch {
	case route.IsNVLink():
		return nvlinks
	case route == report.ViaPCIeSwitch:
		links = ownPCIe
	default:
		links = ownPCIe | upperPCIe
	}
	if a.product.wiring != bridged {
		links |= nvlinks
	}
	return links
}

// fullCeiling returns the ceiling that a route would have if its links were whole, or zero if that is unknown.
func (r *route) fullCeiling() float64 {
	src := r.ends[sender].gpu
	dst := r.ends[receiver].gpu
	switch r.kind.class {
	case classToHost, classFromHost, classStaged:
		return min(fullHostCeiling(src), fullHostCeiling(dst))
	case classPair:
		return fullPeerCeiling(src, dst)
	case classToAllPeers, classFromAllPeers:
		if r.link.medium == report.MediumNVLink {
			return fullNVLinkCeiling(src)
		}
		return fullPCIeCeiling(src)
	}
	return 0
}

func fullPCIeCeiling(g *gpu) float64 {
	if g.PCIe == nil {
		return 0
	}
	if g.PCIe.SlotUnseen {
		return pcieLink(g.product.gen, g.product.width).ceiling
	}
	return pcieLink(g.PCIe.SlotGen, g.PCIe.SlotWidth).ceiling
}

func fullHostCeiling(g *gpu) float64 {
	if hasC2C(g) {
		return fullC2CRate(g)
	}
	full := fullPCIeCeiling(g)
	for _, h := range g.links.hops {
		full = min(full, fullHopLink(h.Hop).ceiling)
	}
	return full
}

func fullNVLinkCeiling(g *gpu) float64 {
	// NVML gives the rate only of links that are up.
	rate := cmp.Or(g.product.mostLinkRate, g.product.nvlinkRate)
	return float64(wantedNVLinks(g)) * rate
}

func fullPeerCeiling(a, b *gpu) float64 {
	lostNVLink := (a.failed|b.failed)&nvlinks != 0
	via := connection(a, b)
	switch {
	case via.Route == report.ViaNVLink && a.NVLink != nil && via.Links < a.NVLink.Active:
		// The GPU's links are divided among its peers, and it is unknown where those that are down lead.
		return 0
	case via.Route.IsNVLink(), lostNVLink && a.product.wiring != bridged:
		return min(fullNVLinkCeiling(a), fullNVLinkCeiling(b))
	}
	full := min(fullPCIeCeiling(a), fullPCIeCeiling(b))
	for _, h := range hopsBetween(a, b) {
		full = min(full, fullHopLink(h.Hop).ceiling)
	}
	return full
}
