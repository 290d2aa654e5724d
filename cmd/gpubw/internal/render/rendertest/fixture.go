package rendertest

import (
	"fmt"
	"time"

	"gpubw/bench/report"
)

// A Fixture is a report that is being built. Most of its methods change it and return it.
type Fixture struct {
	*report.Report
	// cellsMade varies the values of cells.
	cellsMade int
}

// New returns a report with no tests, on like nodes that are named n0, n1 and so on.
func New(nodes, gpusPerNode int) *Fixture {
	r := &report.Report{
		Schema:    report.Schema,
		Tool:      report.Tool{Name: "gpubw", Version: "1.2.3"},
		Complete:  true,
		StartedAt: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC),
		DurationS: 12.5,
		Options:   report.Options{Command: "run"},
		Tests:     []report.Test{},
		Findings:  []report.Finding{},
	}
	for i := range nodes {
		r.Nodes = append(r.Nodes, newNode(i, gpusPerNode))
	}
	return &Fixture{Report: r}
}

func newNode(index, gpus int) report.Node {
	name := fmt.Sprint("n", index)
	n := report.Node{
		Name: name, Hostname: name, OS: "Linux 6.8", DriverVersion: "580.1", CUDAVersion: 13000,
		GPUs: []report.GPU{}, IOMMU: "passthrough", IMEX: new(true), MPI: "Open MPI 5.0",
		HugePages: &report.HugePages{Transparent: "madvise"},
		NUMA: []report.NUMANode{
			{Index: 0, CPUs: 56, AllowedCPUs: 56, MemoryBytes: 1 << 39},
			{Index: 1, CPUs: 56, AllowedCPUs: 8, MemoryBytes: 1 << 39},
		},
		Buffers: []report.Buffer{{Bytes: 1 << 30, Wanted: new(0), NUMA: new(0), HugeShare: new(1.0)}},
	}
	for i := range gpus {
		n.GPUs = append(n.GPUs, newGPU(index, i, gpus))
	}
	return n
}

func newGPU(node, index, gpus int) report.GPU {
	g := report.GPU{
		Index: index, Name: "Model X 80GB", ComputeCapability: "9.0", MemoryBytes: 80 << 30, MemoryRate: 3300,
		UUID:   fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", node, index),
		PCI:    fmt.Sprintf("0000:%02x:00.0", 16*(index+1)),
		NUMA:   new(2 * index / gpus),
		PCIe:   &report.PCIe{Gen: 1, Width: 16, SlotGen: 5, SlotWidth: 16, CardGen: 5, CardWidth: 16},
		NVLink: &report.NVLink{Version: "4.0", Links: 18, Active: 18, LinkRate: 25},
	}
	for peer := range gpus {
		if peer != index {
			g.Peers = append(g.Peers, report.Peer{Index: peer, Access: true, Route: report.ViaNVSwitch})
		}
	}
	return g
}

// GPUs lists the GPUs of all nodes.
func (f *Fixture) GPUs() []report.Place {
	var places []report.Place
	for _, n := range f.Nodes {
		for _, g := range n.GPUs {
			places = append(places, report.At(n.Name, report.PartGPU, g.Index))
		}
	}
	return places
}

// pathKinds gives the usual kind of path between two sorts of part.
var pathKinds = map[[2]report.Part]report.PathKind{
	{report.PartHost, report.PartGPU}:  report.PathHostToGPU,
	{report.PartGPU, report.PartHost}:  report.PathGPUToHost,
	{report.PartGPU, report.PartGPU}:   report.PathBetweenGPUs,
	{report.PartHost, report.PartHost}: report.PathWithinHost,
}

// Add adds a test of bandwidth, which is skipped if it has no cells.
// The pointer that it returns is good until the next test is added.
func (f *Fixture) Add(name string, pattern report.Pattern, cells []report.Cell) *report.Test {
	t := report.Test{Name: name, About: "What one cell is.", Pattern: pattern, Unit: report.GBps, Cells: cells}
	if len(cells) == 0 {
		t.Status = report.Skipped
		t.Reason = "it needs two GPUs"
	}
	t.Summarize()
	if len(cells) > 0 {
		t.Path = pathKinds[[2]report.Part{cells[0].Src.Part(), cells[0].Dst.Part()}]
	}
	f.Tests = append(f.Tests, t)
	return &f.Tests[len(f.Tests)-1]
}

// Change edits every cell, and sums the tests up again.
func (f *Fixture) Change(edit func(*report.Cell)) *Fixture {
	for i := range f.Tests {
		for j := range f.Tests[i].Cells {
			edit(&f.Tests[i].Cells[j])
		}
		f.Tests[i].Summarize()
	}
	return f
}

// Finding adds a finding.
func (f *Fixture) Finding(code string, severity report.Severity, places ...report.Place) *Fixture {
	f.Findings = append(f.Findings, report.Finding{
		Code: code, Severity: severity, Where: places, Message: "The evidence.", Advice: "The next step.",
	})
	return f.Summarized()
}

// Leave lists something as unchecked.
func (f *Fixture) Leave(what report.Aspect, inconclusive bool, places ...report.Place) *Fixture {
	f.Unchecked = append(f.Unchecked, report.Unchecked{
		What: what, Where: places, Reason: "the reason", Inconclusive: inconclusive,
	})
	return f.Summarized()
}

// Slow takes a quarter off all that a GPU sends to its peers, and adds the finding.
func (f *Fixture) Slow(gpu report.Place, verdict report.Verdict) *Fixture {
	const factor = 0.75
	f.Change(func(c *report.Cell) {
		if c.Link != nvlink.Name {
			return
		}
		if c.Src == gpu && c.Status == report.Measured {
			c.Value *= factor
			c.Share *= factor
			c.Verdict = verdict
		} else if c.Dst == gpu {
			c.Reverse *= factor
		}
	})
	return f.Finding("slow", report.Severity(verdict), gpu)
}

// Narrow halves a GPU's host link, and adds the finding.
func (f *Fixture) Narrow(gpu report.Place) *Fixture {
	f.Change(func(c *report.Cell) {
		if c.Link == pcie.Name && c.Status == report.Measured && (c.Src == gpu || c.Dst == gpu) {
			c.FullCeiling = c.Ceiling
			c.FullShare = c.Share / 2
			c.Link = "PCIe Gen5 x8"
			c.Ceiling /= 2
			c.Value /= 2
			c.Verdict = report.VerdictFail
		}
	})
	return f.Finding("pcie-width", report.SeverityFail, gpu)
}

// Corrupt fails every cell from src to dst, and adds the finding.
func (f *Fixture) Corrupt(src, dst report.Place) *Fixture {
	f.Change(func(c *report.Cell) {
		if c.Src == src && c.Dst == dst {
			*c = report.Cell{
				Src: src, Dst: dst, By: c.By, Engine: c.Engine, Bytes: c.Bytes,
				Status: report.Failed, Reason: "byte 7 arrived wrong",
			}
		}
	})
	return f.Finding("corrupt", report.SeverityFail, src, dst)
}

// Summarized gives the report and its nodes their verdicts.
func (f *Fixture) Summarized() *Fixture {
	f.Summarize()
	return f
}

// Command says which command made the report.
func (f *Fixture) Command(name string) *Fixture {
	f.Options.Command = name
	return f
}

// Simulate makes it the report of a simulated run.
func (f *Fixture) Simulate() *Fixture {
	f.Simulated = true
	f.Options.Simulate = "model"
	return f
}
