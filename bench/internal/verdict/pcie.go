package verdict

import (
	"fmt"

	"gpubw/bench/report"
)

// pcieOf returns the PCIe link of a GPU that has one. An idle link slows down, so without a reading under load it is
// taken to run at its slot's limit.
func pcieOf(g *gpu) (gen, width int) {
	if g.PCIe.UnderLoad {
		return g.PCIe.Gen, g.PCIe.Width
	}
	return g.PCIe.SlotGen, g.PCIe.SlotWidth
}

// trainedPCIe returns a GPU's PCIe link, or zeros if it is unknown or carries no data.
func trainedPCIe(g *gpu) (gen, width int) {
	if g.PCIe == nil || hasC2C(g) {
		return 0, 0
	}
	return pcieOf(g)
}

// A pcieProperty is the width or the generation of one GPU's PCIe link.
type pcieProperty struct {
	code string
	// prefix goes before the number, as in x16 and Gen5.
	prefix string
	// trained is what the link runs at. The others are what it could run at, going by each of them.
	trained, slot, siblings, card int
	// slotSeverity is that of a link which only its slot holds back, if its siblings have no more.
	slotSeverity report.Severity
	// isWrongForModule is true if no baseboard is built with a port as poor as the slot, and mayBeWired if the card may
	// be built with less than it advertises.
	isWrongForModule, mayBeWired bool
}

// pcieFindings reports a GPU whose own link is less than it could be.
func pcieFindings(g *gpu) []linkFinding {
	gen, width := trainedPCIe(g)
	if gen <= 0 || width <= 0 {
		return nil
	}
	widths := pcieProperty{
		code: report.CodePCIeWidth, prefix: "x", slotSeverity: report.SeverityWarn,
		trained: width, slot: g.PCIe.SlotWidth, siblings: g.product.width, card: g.PCIe.CardWidth,
		isWrongForModule: g.PCIe.SlotWidth < g.PCIe.CardWidth, mayBeWired: mayBeWiredNarrow(g, width),
	}
	gens := pcieProperty{
		code: report.CodePCIeGen, prefix: "Gen", slotSeverity: report.SeverityInfo,
		trained: gen, slot: g.PCIe.SlotGen, siblings: g.product.gen, card: g.PCIe.CardGen,
		isWrongForModule: laneRates[g.PCIe.SlotGen] < fullBands.fail*laneRates[g.PCIe.CardGen],
	}
	return append(widths.findings(g), gens.findings(g)...)
}

// mayBeWiredNarrow reports whether a GPU may be one of the GeForce cards that have 8 lanes and advertise 16.
func mayBeWiredNarrow(g *gpu, width int) bool {
	const wiredLanes = 8
	isKnownWide := g.product.pcieGen > 0 && g.product.lanes() > wiredLanes || g.product.width > wiredLanes
	return geForce.MatchString(g.Name) && width == wiredLanes && !isKnownWide
}

const moduleAdvice = "power-cycle the node; if that does not help, have the module or its baseboard serviced"

// findings returns at most one. Where the slot can be seen, it alone says what the link should run at.
func (p pcieProperty) findings(g *gpu) []linkFinding {
	finding := func(severity report.Severity, comparison string, more int) report.Finding {
		message := fmt.Sprintf("its PCIe link runs at %s%d, %s %s%d", p.prefix, p.trained, comparison, p.prefix, more)
		return Finding(p.code, severity, message, g.place)
	}
	slotSeen := !g.PCIe.SlotUnseen && p.slot > 0
	var f report.Finding
	switch {
	case p.mayBeWired && p.trained < p.slot:
		f = finding(report.SeverityWarn, "and the card advertises", p.slot)
		f.Advice = "some GeForce cards are wired with 8 lanes: see the card's data sheet, and if it has 16, reseat it"
	case slotSeen && p.trained < p.slot:
		f = finding(report.SeverityFail, "and card and slot can do", p.slot)
	case slotSeen && p.isWrongForModule && g.isModule():
		f = finding(report.SeverityFail, "and a module has no slot that could hold it under", p.card)
	case !slotSeen && p.trained < p.siblings:
		f = finding(report.SeverityFail, "and others of its model run at", p.siblings)
	case p.trained < p.slot:
		f = finding(report.SeverityWarn, "and the card can do", p.slot)
		f.Advice = "the slot cannot be seen from here, and some cloud machines are built that way: " +
			"compare with another of the same kind"
	case p.trained < p.siblings:
		f = finding(report.SeverityWarn, "which is all that its slot allows; others of its model run at", p.siblings)
		f.Advice = slotAdvice(g)
	case p.trained < p.card:
		f = finding(p.slotSeverity, "which is all that its slot allows; the card can do", p.card)
		f.Advice = slotAdvice(g)
	default:
		return nil
	}
	if f.Severity == report.SeverityFail && g.isModule() {
		f.Advice = moduleAdvice
	}
	return []linkFinding{{Finding: f, link: ownPCIe}}
}

func slotAdvice(g *gpu) string {
	if g.isModule() {
		return "if the machine is built that way, nothing is wrong; else check the port's settings in the firmware"
	}
	return "if the machine is built that way, nothing is wrong; else move the card to a better slot"
}

// hopLink returns a hop as a link. Without a reading under load only its limit is known.
func hopLink(h *report.Hop) link {
	l := fullHopLink(h)
	if h.UnderLoad {
		l = pcieLink(h.Gen, h.Width)
	}
	l.port = h.Port
	return l
}

func fullHopLink(h *report.Hop) link { return pcieLink(max(h.Gen, h.MaxGen), max(h.Width, h.MaxWidth)) }

// inventedHops returns the nodes on which a reading exceeds a hop. Hypervisors and Thunderbolt make such hops up.
func (top *topology) inventedHops(tests []report.Test) map[*report.Node]bool {
	invented := map[*report.Node]bool{}
	for t, c := range allCells(tests) {
		g := top.hostEnd(c)
		if g == nil || g.PCIe == nil || t.Unit != report.GBps {
			continue
		}
		for i := range g.PCIe.Hops {
			ceiling := hopLink(&g.PCIe.Hops[i]).ceiling
			if ceiling > 0 && c.Value > mostShare*ceiling {
				invented[g.node] = true
			}
		}
	}
	return invented
}

// A sharedHop is a hop with the GPUs behind it.
type sharedHop struct {
	*report.Hop
	gpus []*gpu
}

// isInvented reports whether its width and generation are made up. Its errors still count.
func (h sharedHop) isInvented() bool { return len(h.gpus[0].links.hops) == 0 }

// hopsOf lists a node's hops, each once.
func (top *topology) hopsOf(n *report.Node) []sharedHop {
	var behind groups[string, *gpu]
	readings := map[string]*report.Hop{}
	for _, g := range top.gpusOf[n] {
		if g.PCIe == nil || hasC2C(g) {
			continue
		}
		for i := range g.PCIe.Hops {
			h := &g.PCIe.Hops[i]
			behind.add(h.Port, g)
			if readings[h.Port] == nil || !readings[h.Port].UnderLoad {
				readings[h.Port] = h
			}
		}
	}
	var hops []sharedHop
	for port, gpus := range behind.all {
		hops = append(hops, sharedHop{Hop: readings[port], gpus: gpus})
	}
	return hops
}

func (h sharedHop) String() string {
	return fmt.Sprintf("the PCIe link from port %s to the switch above %d GPU(s)", h.Port, len(h.gpus))
}

const hopAdvice = "power-cycle the node; if that does not help, " +
	"reseat the cable or the board between that port and the switch. The GPUs themselves are not at fault"

// findings reports a hop that has trained to less than its two ends allow.
func (h sharedHop) findings() []linkFinding {
	if !h.UnderLoad || h.isInvented() {
		return nil
	}
	var findings []linkFinding
	add := func(code, prefix string, trained, most int) {
		if trained <= 0 || trained >= most {
			return
		}
		message := fmt.Sprintf("%s runs at %s%d, and its two ends can do %s%d", h, prefix, trained, prefix, most)
		f := withAdvice(Finding(code, report.SeverityFail, message, placesOf(h.gpus)...), hopAdvice)
		if h.Virtual {
			f.Severity = report.SeverityWarn
			f.Advice = "a virtual machine may be told wrong figures: compare with another of the same kind"
		}
		findings = append(findings, linkFinding{Finding: f, link: upperPCIe})
	}
	add(report.CodePCIeWidth, "x", h.Width, h.MaxWidth)
	add(report.CodePCIeGen, "Gen", h.Gen, h.MaxGen)
	return findings
}

// narrowByDesignFindings tells of the GPUs that a hop holds back although it runs at all that it can. There is one
// finding for each kind of hop.
func narrowByDesignFindings(hops []sharedHop) []linkFinding {
	var byKind groups[string, sharedHop]
	for _, h := range hops {
		l := hopLink(h.Hop)
		isNarrowest := h.gpus[0].links.host.port == h.Port
		if isNarrowest && l.ceiling == fullHopLink(h.Hop).ceiling {
			byKind.add(l.name, h)
		}
	}
	var findings []linkFinding
	for name, alike := range byKind.all {
		first := alike[0]
		own := first.gpus[0]
		code := report.CodePCIeGen
		if first.MaxWidth < own.PCIe.Width {
			code = report.CodePCIeWidth
		}
		var where []report.Place
		for _, h := range alike {
			where = append(where, placesOf(h.gpus)...)
		}
		message := fmt.Sprintf("the way to the host has a link that is built as %s, at port %s; "+
			"that sets the ceiling, and not the GPU's own %s", name, first.Port, own.links.pcie.name)
		if len(alike) > 1 {
			message += fmt.Sprintf("; %d more ports are alike", len(alike)-1)
		}
		f := withAdvice(Finding(code, report.SeverityInfo, message, where...), "nothing is wrong: the machine is built so")
		findings = append(findings, linkFinding{Finding: f, link: upperPCIe})
	}
	return findings
}
