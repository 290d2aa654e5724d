package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/lists"
	"gpubw/cmd/gpubw/internal/render/quantity"
	"gpubw/cmd/gpubw/internal/render/table"
	"gpubw/cmd/gpubw/internal/render/words"
)

// NodeNames lists the report's nodes briefly.
func (r *Report) NodeNames() string { return nodeNames(lists.Pointers(r.Nodes)) }

func nodeNames(nodes []*report.Node) string {
	return words.List(words.Hostlist(lists.Map(nodes, NodeName)), maxNames)
}

// Machines gives a line for each kind of node.
func (r *Report) Machines() []table.Phrase {
	var lines []table.Phrase
	for _, kind := range lists.GroupBy(lists.Pointers(r.Nodes), hardware) {
		names := nodeNames(kind.Items)
		separator := ": "
		if len(kind.Items) > 1 {
			names += " " + words.Bracketed(words.Count(len(kind.Items), "node"))
			separator = ", each: "
		}
		lines = append(lines, table.Plain(words.Join(separator, names, kind.Key)))
	}
	return limitLines(lines, "other kind")
}

func hardware(n *report.Node) string {
	var models []string
	for _, model := range lists.GroupBy(n.GPUs, func(g report.GPU) string { return cmp.Or(g.Name, "GPU") }) {
		models = append(models, fmt.Sprintf("%d x %s", len(model.Items), model.Key))
	}
	gpus := strings.Join(models, ", ")
	if len(n.GPUs) == 0 && n.Problem != nil {
		gpus = "no usable GPU"
	}
	var untested string
	if len(n.Untested) > 0 {
		names := lists.Map(n.Untested, func(g report.UntestedGPU) string { return gpuName(g.Index) })
		untested = words.List(names, maxNames) + " not tested"
	}
	return words.Join(", ", cmp.Or(gpus, n.OS), untested, words.Labelled("driver", n.DriverVersion), cudaVersion(n))
}

func cudaVersion(n *report.Node) string {
	if n.CUDAVersion <= 0 {
		return ""
	}
	return fmt.Sprintf("CUDA %d.%d", n.CUDAVersion/1000, n.CUDAVersion%1000/10)
}

// pinnedMemory sums up the host buffers of all nodes.
type pinnedMemory struct {
	// mostBytes is what the node with the most has pinned.
	mostBytes int64
	// hasPageable is true if some of the buffers were not pinned.
	hasPageable bool
	numaNodes   []int
	hugeShares  quantity.Sorted
	// misplaced counts the buffers that are not on the NUMA node that was asked for.
	misplaced int
}

func pinnedMemoryOf(nodes []report.Node) pinnedMemory {
	var m pinnedMemory
	for i := range nodes {
		var bytes int64
		for _, b := range nodes[i].Buffers {
			if b.Pageable {
				m.hasPageable = true
			} else {
				bytes += b.Bytes
			}
			if b.NUMA != nil {
				m.numaNodes = append(m.numaNodes, *b.NUMA)
			}
			if b.IsMisplaced() {
				m.misplaced++
			}
			if b.HugeShare != nil {
				m.hugeShares = append(m.hugeShares, *b.HugeShare)
			}
		}
		// Some buffers may have been freed to make room for others, so their sum can be more than the peak.
		m.mostBytes = max(m.mostBytes, cmp.Or(nodes[i].PinnedBytes, bytes))
	}
	slices.Sort(m.numaNodes)
	m.numaNodes = slices.Compact(m.numaNodes)
	slices.Sort(m.hugeShares)
	return m
}

// PinnedMemory says how much host memory was pinned, where it landed, and how much of it is in huge pages.
func (r *Report) PinnedMemory() string {
	m := pinnedMemoryOf(r.Nodes)
	amount := words.Capacity(m.mostBytes)
	if len(r.Nodes) > 1 {
		amount += " a node"
	}
	var text string
	switch {
	case m.hasPageable && m.mostBytes > 0:
		text = "Host memory: " + amount + " pinned, and pageable buffers"
	case m.hasPageable:
		text = "Host memory: pageable buffers"
	case m.mostBytes > 0:
		text = "Pinned host memory: " + amount
	default:
		return ""
	}
	if len(m.numaNodes) > 0 {
		text += " on " + words.List(lists.Map(m.numaNodes, hostName), maxNames)
	}
	if len(m.hugeShares) > 0 {
		text += "; " + m.hugeShares.Range(words.Percent) + " in huge pages"
	}
	if m.misplaced > 0 {
		text += "; " + words.Count(m.misplaced, "buffer") + " landed off the NUMA node asked for"
	}
	return text
}
