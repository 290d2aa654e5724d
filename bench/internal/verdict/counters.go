package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// A counterLimit says how far a link's counter may rise under the load.
type counterLimit struct {
	counter report.Counter
	// counts says what, for messages.
	counts    string
	perSecond float64
	// warnsUpTo, unless zero, is the rate a second up to which a rise beyond the limit only warns.
	warnsUpTo float64
}

// mostCorrected is the rate a second above which a PCIe link fails. DCGM's health watch only warns of
// replays, and its diagnostic fails a link at more than 80.
const mostCorrected = 80.0 / pcieErrorSeconds

// pcieLimits returns the limits of a link, which is taken to be Gen5 x16 if it is unknown.
func pcieLimits(gen, width int) []counterLimit {
	if laneSignals[gen] == 0 || width < 1 {
		gen = 5
		width = fullPCIeWidth
	}
	corrected := laneSignals[gen] * 1e9 * float64(width) * pcieBitErrorRate
	return []counterLimit{
		{counter: report.CounterPCIeReplays, counts: "replays", perSecond: corrected, warnsUpTo: mostCorrected},
		{counter: report.CounterAERCorrectable, counts: "corrected errors", perSecond: corrected, warnsUpTo: mostCorrected},
		{counter: report.CounterPCIeRollovers, counts: "replay rollovers", perSecond: corrected},
		{counter: report.CounterAERUncorrectable, counts: "uncorrectable errors"},
	}
}

// laneSignals holds a PCIe lane's signalling rate in Gbit/s, by generation.
var laneSignals = map[int]float64{1: 2.5, 2: 5, 3: 8, 4: 16, 5: 32, 6: 64}

var nvlinkLimits = []counterLimit{
	{counter: report.CounterNVLinkCRC, counts: "CRC errors", perSecond: mostCRCErrorsPerSecond},
	{counter: report.CounterNVLinkReplays, counts: "replays"},
	{counter: report.CounterNVLinkRecoveries, counts: "recoveries"},
	{counter: report.CounterNVLinkBadPackets, counts: "bad packets"},
	{counter: report.CounterNVLinkSymbols, counts: "symbol errors"},
	{counter: report.CounterNVLinkEffective, counts: "errors past correction"},
	{counter: report.CounterNVLinkIntegrity, counts: "link integrity errors"},
	{counter: report.CounterNVLinkHeaders, counts: "packets with a wrong header"},
}

var c2cLimits = []counterLimit{
	{counter: report.CounterC2CCRC, counts: "CRC errors", perSecond: mostCRCErrorsPerSecond},
	{counter: report.CounterC2CReplays, counts: "replays", perSecond: mostCRCErrorsPerSecond},
}

// excess words the counters that rose past their limits, if any did. A load shorter than leastSeconds is allowed as
// many errors as one of that length, since errors come in bursts.
func excess(e *report.Errors, limits []counterLimit, leastSeconds float64) (string, report.Severity) {
	var words []string
	severity := report.SeverityWarn
	for _, l := range limits {
		rise, known := e.Rise(l.counter)
		if !known {
			continue
		}
		seconds := max(e.Seconds, leastSeconds)
		allowed := math.Ceil(l.perSecond * seconds)
		if float64(rise) <= allowed {
			continue
		}
		words = append(words, fmt.Sprintf("%d %s (a healthy one at most %.0f)", rise, l.counts, allowed))
		if float64(rise) > math.Round(l.warnsUpTo*seconds) {
			severity = report.SeverityFail
		}
	}
	if len(words) == 0 {
		return "", ""
	}
	return fmt.Sprintf("counted %s in %.1f s under load", strings.Join(words, " and "), e.Seconds), severity
}

// linkErrorFindings reports each of a GPU's links whose errors climb.
func linkErrorFindings(g *gpu) []linkFinding {
	var findings []linkFinding
	add := func(link linkSet, subject string, limits []counterLimit, leastSeconds float64, cardAdvice string) {
		counted, severity := excess(g.Errors, limits, leastSeconds)
		if counted == "" {
			return
		}
		f := Finding(report.CodeLinkErrors, severity, subject+" "+counted, g.place)
		f.Advice = cardAdvice
		if g.isModule() {
			f.Advice = moduleAdvice
		}
		findings = append(findings, linkFinding{Finding: f, link: link})
	}
	add(ownPCIe, "its PCIe link", pcieLimits(trainedPCIe(g)), pcieErrorSeconds, findingKinds[report.CodeLinkErrors].advice)
	add(nvlinks, "its NVLinks", nvlinkLimits, crcErrorSeconds, bridgeAdvice)
	add(c2c, "its C2C links", c2cLimits, crcErrorSeconds, moduleAdvice)
	return findings
}

// errorFindings returns at most one.
func (h sharedHop) errorFindings() []linkFinding {
	counted, severity := excess(h.Errors, pcieLimits(h.MaxGen, h.MaxWidth), pcieErrorSeconds)
	if counted == "" {
		return nil
	}
	f := Finding(report.CodeLinkErrors, severity, h.String()+" "+counted, placesOf(h.gpus)...)
	return []linkFinding{{Finding: withAdvice(f, hopAdvice), link: upperPCIe}}
}

// memoryErrorFindings returns at most one. These counts matter even if they stand still.
func memoryErrorFindings(g *gpu) []report.Finding {
	uncorrected, _ := g.Errors.Latest(report.CounterECCUncorrected)
	remapFailed, _ := g.Errors.Latest(report.CounterRemapFailed)
	remapPending, _ := g.Errors.Latest(report.CounterRemapPending)
	f := Finding(report.CodeMemoryErrors, report.SeverityFail, "", g.place)
	switch {
	case remapFailed > 0:
		f.Message = "a faulty row of its memory could not be remapped"
		f.Advice = "take the GPU out of service and return it; nvidia-smi -q -d ROW_REMAPPER gives the evidence"
	case uncorrected > 0:
		f.Message = fmt.Sprintf("its memory has had %d uncorrectable ECC error(s) since the driver started", uncorrected)
	case remapPending > 0:
		f.Severity = report.SeverityWarn
		f.Message = "a faulty row of its memory waits to be remapped"
		f.Advice = "reset the GPU when it is idle"
	default:
		return nil
	}
	if f.Severity == report.SeverityFail {
		f.FailedPaths = []report.Aspect{report.AspectGPUMemory}
	}
	return []report.Finding{f}
}

// xidFindings reports the errors that the driver raised on the GPUs that no finding fails yet, and the nodes on
// which it stopped answering.
func (top *topology) xidFindings(known []report.Finding) []report.Finding {
	failing := knownCausesOf(known).failing
	findings := top.hungNVMLFindings()
	for _, g := range top.gpus {
		e := g.Errors
		if e == nil || failing[g.place] || failing[placeOf(g.node)] || len(e.Xids) == 0 && e.Recovery == "" {
			continue
		}
		var evidence []string
		severity := report.SeverityWarn
		if len(e.Xids) > 0 {
			evidence = append(evidence, "the driver raised Xid "+wordNumbers(e.Xids)+" during the run")
		}
		if e.Recovery != "" {
			evidence = append(evidence, fmt.Sprintf("the driver asks for the recovery action %q", e.Recovery))
		}
		// As in DCGM, a request to drain peer traffic only warns: the GPU may recover without a reset.
		mustRecover := e.Recovery != "" && e.Recovery != report.RecoveryDrainPeers
		if mustRecover || slices.ContainsFunc(e.Xids, func(xid int) bool { return slices.Contains(fatalXids, xid) }) {
			severity = report.SeverityFail
		}
		findings = append(findings, Finding(report.CodeXid, severity, strings.Join(evidence, "; "), g.place))
	}
	return findings
}

// hungNVMLFindings names nodes and not GPUs, since a call about any GPU can wait for a lock that another's holds.
func (top *topology) hungNVMLFindings() []report.Finding {
	var findings []report.Finding
	for i := range top.nodes {
		n := &top.nodes[i]
		if slices.ContainsFunc(top.gpusOf[n], func(g *gpu) bool { return g.NVMLHung }) {
			const message = "a call to NVML never returned, so links, clocks and error counters could not all be read"
			findings = append(findings, Finding(report.CodeNVMLHung, report.SeverityWarn, message, placeOf(n)))
		}
	}
	return findings
}

// hasCounters reports whether any of a GPU's counters was read both before and after the load.
func hasCounters(g *gpu) bool {
	if g.Errors == nil {
		return false
	}
	for counter := range g.Errors.After {
		_, known := g.Errors.Rise(counter)
		// The system counts these without NVML, and they say nothing of the GPU's memory or its NVLinks.
		isAER := counter == report.CounterAERCorrectable || counter == report.CounterAERUncorrectable
		if known && !isAER {
			return true
		}
	}
	return false
}
