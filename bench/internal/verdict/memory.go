package verdict

import (
	"fmt"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// hostMemoryFindings reports where each node's host buffers landed, and in what pages.
func (top *topology) hostMemoryFindings(o report.Options, tests []report.Test) []report.Finding {
	var findings []report.Finding
	tellsOfEachNode := isDoctor(o) || slices.ContainsFunc(tests, coversEachNUMANode)
	for i := range top.nodes {
		n := &top.nodes[i]
		findings = append(findings, numaFindings(n)...)
		findings = append(findings, hugePageFindings(n, o)...)
		if tellsOfEachNode {
			findings = append(findings, leftOutMemoryFindings(n)...)
		}
	}
	return findings
}

func coversEachNUMANode(t report.Test) bool {
	byCPUs := len(t.Cells) > 0 && t.Cells[0].Engine == report.EngineCPU
	return byCPUs || strings.Contains(t.Name, "_numa_")
}

// leftOutMemoryFindings returns at most one.
func leftOutMemoryFindings(n *report.Node) []report.Finding {
	var names []string
	for _, numa := range n.NUMA {
		if numa.CPUs == 0 && numa.MemoryBytes > 0 {
			names = append(names, fmt.Sprint("host", numa.Index))
		}
	}
	if len(names) == 0 {
		return nil
	}
	message := "the tests of each NUMA node's memory leave out the nodes that have no CPU: " + strings.Join(names, ", ")
	f := Finding(report.CodeNUMA, report.SeverityInfo, message, placeOf(n))
	f.Advice = "nothing is wrong: such memory is a GPU's own, as on Grace, or on a CXL device"
	return []report.Finding{f}
}

func numaFindings(n *report.Node) []report.Finding {
	var findings []report.Finding
	if n.NoNUMA != "" {
		f := Finding(report.CodeNUMA, report.SeverityInfo, n.NoNUMA+", so all host memory counts as host0", placeOf(n))
		f.Advice = "on a machine with several CPU sockets, expect host readings to depend on where buffers land"
		findings = append(findings, f)
	}
	misplaced := slices.DeleteFunc(slices.Clone(n.Buffers), func(b report.Buffer) bool {
		return !b.IsMisplaced() && b.StrayShare == 0
	})
	if len(misplaced) > 0 {
		findings = append(findings, misplacedFinding(n, misplaced))
	}
	return findings
}

func misplacedFinding(n *report.Node, misplaced []report.Buffer) report.Finding {
	first := misplaced[0]
	which := "one"
	if first.Wanted != nil {
		which += fmt.Sprintf(" for NUMA node %d", *first.Wanted)
	}
	var where string
	if first.NUMA != nil {
		where = fmt.Sprintf("landed on node %d", *first.NUMA)
	}
	if first.StrayShare > 0 {
		where = fmt.Sprintf("is split, and only %.0f%% of it %s", 100*(1-first.StrayShare), where)
	}
	message := fmt.Sprintf("%d of %d host buffers are not where they were asked for: %s %s",
		len(misplaced), len(n.Buffers), which, where)
	f := Finding(report.CodeNUMA, report.SeverityWarn, message, placeOf(n))
	switch {
	case first.Wanted == nil:
		f.Message = fmt.Sprintf("%d of %d host buffers are not on one NUMA node: one %s",
			len(misplaced), len(n.Buffers), where)
		f.Advice = "run gpubw without a memory policy that interleaves, or give a smaller --size"
	case first.ReservedPageBytes > 0:
		f.Advice = "reserve huge pages on every NUMA node, and let the process use them all"
	case first.StrayShare > 0:
		f.Advice = "free some memory on that node, or give a smaller --size; in a container, allow set_mempolicy and mbind"
	}
	return f
}

// hasSplitBuffer reports whether some pinned memory that counts as a NUMA node's is partly on others.
func hasSplitBuffer(n *report.Node, numa int) bool {
	return slices.ContainsFunc(n.Buffers, func(b report.Buffer) bool {
		return !b.Pageable && b.StrayShare > 0 && b.NUMA != nil && *b.NUMA == numa
	})
}

// hugePageFindings returns at most one.
func hugePageFindings(n *report.Node, o report.Options) []report.Finding {
	share := hugeShare(n.Buffers)
	tooFew := o.HugePages && share < leastHugePageShare
	refused := slices.IndexFunc(n.Buffers, func(b report.Buffer) bool { return b.NoReserved != "" })
	system := n.HugePages
	f := Finding(report.CodeHugePages, report.SeverityWarn, "", placeOf(n))
	switch {
	case tooFew && system == nil:
		f.Message = "huge pages were asked for, but gpubw cannot get them on this system; small pages were used"
		f.Advice = "leave out --huge-pages"
	case tooFew:
		f.Message = fmt.Sprintf("huge pages were asked for, but only %.0f%% of the host buffers got them "+
			"(transparent huge pages: %s)", 100*share, system.Transparent)
	case refused >= 0:
		f.Severity = report.SeverityInfo
		f.Message = "some host buffers are in ordinary memory, in transparent huge pages as far as there were any"
	case isDoctor(o) && system != nil && system.Transparent == "never" && system.FreeBytes == 0:
		f.Severity = report.SeverityInfo
		f.Message = "transparent huge pages are off and no reserved ones can be had, so --huge-pages would get small ones"
	default:
		return nil
	}
	if refused >= 0 {
		why, advice := wordPoolRefusal(n.Buffers[refused])
		f.Message += "; " + why
		f.Advice = advice
	}
	return []report.Finding{f}
}

// hugeShare returns how much of the buffers is known to be in huge pages. With no buffers, none is missing.
func hugeShare(buffers []report.Buffer) float64 {
	var allBytes, hugeBytes float64
	for _, b := range buffers {
		allBytes += float64(b.Bytes)
		if b.HugeShare != nil {
			hugeBytes += float64(b.Bytes) * *b.HugeShare
		}
	}
	if allBytes == 0 {
		return 1
	}
	return hugeBytes / allBytes
}

func wordPoolRefusal(b report.Buffer) (why, advice string) {
	switch {
	case b.NoReserved == report.PoolLimited:
		return "the process's control group allows too few reserved ones",
			"to use reserved pages, raise the job's hugetlb limit; in Kubernetes, request hugepages-2Mi or hugepages-1Gi"
	case b.Wanted != nil:
		return fmt.Sprintf("too few reserved ones were free on NUMA node %d", *b.Wanted),
			fmt.Sprintf("to use reserved pages, add some under /sys/devices/system/node/node%d/hugepages", *b.Wanted)
	}
	return "too few reserved ones were free", "to use reserved pages, add some with sysctl vm.nr_hugepages"
}
