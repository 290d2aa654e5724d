package verdict

import (
	"fmt"
	"slices"
	"testing"

	"gpubw/bench/report"
)

// machine returns a node whose GPUs read these values from the host, steadily.
func machine(values ...float64) *report.Report {
	node := report.Node{Name: "a"}
	test := report.Test{Name: "t", Unit: report.GBps, Pattern: report.OneWay}
	for i, value := range values {
		node.GPUs = append(node.GPUs, report.GPU{Index: i, Name: "G", PCIe: &report.PCIe{
			Gen: 5, Width: 16, UnderLoad: true, SlotGen: 5, SlotWidth: 16, CardGen: 5, CardWidth: 16,
		}})
		gpu := report.At("a", report.PartGPU, i)
		test.Cells = append(test.Cells, report.Cell{
			Src: "a/host0", Dst: gpu, By: gpu, Engine: report.EngineCE, Bytes: 512 << 20,
			Status: report.Measured, Value: value, Samples: make([]float64, 5), CV: new(0.001),
		})
	}
	return &report.Report{Nodes: []report.Node{node}, Tests: []report.Test{test}}
}

func firstCell(change func(*report.Cell)) func(*report.Report) {
	return func(r *report.Report) { change(&r.Tests[0].Cells[0]) }
}

func eachGPU(change func(*report.GPU)) func(*report.Report) {
	return func(r *report.Report) {
		for i := range r.Nodes[0].GPUs {
			change(&r.Nodes[0].GPUs[i])
		}
	}
}

func pattern(p report.Pattern) func(*report.Report) {
	return func(r *report.Report) { r.Tests[0].Pattern = p }
}

func gh200At(c2cRate float64) func(*report.Report) {
	return eachGPU(func(g *report.GPU) {
		g.Name = "NVIDIA GH200 480GB"
		g.C2CRate = c2cRate
	})
}

func geForceAt(name string, width int) func(*report.Report) {
	return eachGPU(func(g *report.GPU) {
		g.Name = name
		g.PCIe.Width = width
	})
}

// narrowSlots puts the first count GPUs in x8 slots.
func narrowSlots(count int) func(*report.Report) {
	return eachGPU(func(g *report.GPU) {
		if g.Index < count {
			g.PCIe.Width = 8
			g.PCIe.SlotWidth = 8
		}
	})
}

// withBridge gives each GPU 12 NVLinks, of which that many are up.
func withBridge(active ...int) func(*report.Report) {
	return eachGPU(func(g *report.GPU) {
		g.NVLink = &report.NVLink{Links: 12, Active: active[g.Index], MostActive: slices.Max(active)}
	})
}

// onSwitch is like withBridge, but the links end at an NVSwitch.
func onSwitch(active ...int) func(*report.Report) {
	return func(r *report.Report) {
		withBridge(active...)(r)
		eachGPU(func(g *report.GPU) { g.NVLink.ToSwitch = g.NVLink.Active })(r)
	}
}

var ruleCases = []struct {
	name   string
	values []float64
	change func(*report.Report)
	// want is the first cell's verdict, and then the findings.
	want string
}{
	{name: "7 % under", values: []float64{51.2, 55, 55}, want: "ok"},
	{name: "9 % under", values: []float64{50, 55, 55}, want: "warn; warn slow [a/gpu0]"},
	{name: "12 % under", values: []float64{50.1, 57, 57}, want: "warn; warn slow [a/gpu0]"},
	{name: "15 % under", values: []float64{48.4, 57, 57}, want: "fail; fail slow [a/gpu0]"},
	{
		name:   "but noisy",
		values: []float64{48.4, 57, 57},
		change: firstCell(func(c *report.Cell) { c.CV = new(0.05) }),
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "but one sample",
		values: []float64{30, 55, 55},
		change: firstCell(func(c *report.Cell) {
			c.Samples = c.Samples[:1]
			c.CV = nil
		}),
		want: "warn; warn slow [a/gpu0]",
	},
	{
		name:   "but not alone",
		values: []float64{30, 55, 55},
		change: firstCell(func(c *report.Cell) { c.InRound = true }),
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "but by a kernel",
		values: []float64{20},
		change: firstCell(func(c *report.Cell) { c.Engine = report.EngineSM }),
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "but NUMA is unknown",
		values: []float64{30},
		change: func(r *report.Report) { r.Nodes[0].NoNUMA = "x" },
		want:   "warn; warn slow [a/gpu0]; info numa [a]",
	},
	{
		name:   "but small",
		values: []float64{5},
		change: firstCell(func(c *report.Cell) { c.Bytes = 4096 }),
		want:   "unknown",
	},
	{
		name:   "but bidirectional",
		values: []float64{30, 55, 55},
		change: func(r *report.Report) { r.Tests[0].Pattern = report.Bidirectional },
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "most are slow",
		values: []float64{50, 50, 56, 56, 50, 50, 50, 50},
		want: "warn; warn slow [a/gpu0]; warn slow [a/gpu1]; warn slow [a/gpu4]; warn slow [a/gpu5]; " +
			"warn slow [a/gpu6]; warn slow [a/gpu7]",
	},
	{name: "half are slow", values: []float64{48, 48, 57, 57}, want: "fail; fail slow [a/gpu0]; fail slow [a/gpu1]"},
	{name: "bidirectional, 14 % under", values: []float64{43, 50, 50}, change: pattern(report.Bidirectional), want: "ok"},
	{
		name:   "bidirectional, 16 % under",
		values: []float64{42, 50, 50},
		change: pattern(report.Bidirectional),
		want:   "warn; warn slow [a/gpu0]",
	},
	{name: "all at once, 32 % under", values: []float64{34, 50, 50}, change: pattern(report.AllAtOnce), want: "ok"},
	{
		name:   "all at once, 42 % under",
		values: []float64{29, 50, 50},
		change: pattern(report.AllAtOnce),
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "4 % under the baseline",
		values: []float64{52.8},
		change: firstCell(func(c *report.Cell) { c.Expected = 55 }),
		want:   "ok",
	},
	{name: "C2C as NVML rates it", values: []float64{370}, change: gh200At(447.1), want: "ok"},
	{
		name:   "one C2C link of ten is down",
		values: []float64{333},
		change: gh200At(402.4),
		want:   "fail; fail nvlink-down [a/gpu0]",
	},
	{name: "one fast outlier", values: []float64{55, 55, 55, 61}, want: "ok"},
	{name: "above the ceiling", values: []float64{70, 55, 55}, want: "warn; warn above-ceiling [a]"},
	{
		name:   "a link that was not read under load has its slot's ceiling",
		values: []float64{20},
		change: eachGPU(func(g *report.GPU) {
			g.PCIe.Gen = 1
			g.PCIe.UnderLoad = false
		}),
		want: "fail; fail slow [a/gpu0]",
	},
	{
		name:   "x8 by design",
		values: []float64{27, 27},
		change: narrowSlots(2),
		want:   "ok; warn pcie-width [a/gpu0]; warn pcie-width [a/gpu1]",
	},
	{
		name:   "a GeForce card that may be wired as x8",
		values: []float64{27},
		change: geForceAt("NVIDIA GeForce RTX 5060 Ti", 8),
		want:   "ok; warn pcie-width [a/gpu0]",
	},
	{
		name:   "a GeForce card that is known to have x16",
		values: []float64{27},
		change: geForceAt("NVIDIA GeForce RTX 5090", 8),
		want:   "fail; fail pcie-width [a/gpu0]",
	},
	{
		name:   "a GeForce card in a desktop",
		values: []float64{45},
		change: geForceAt("NVIDIA GeForce RTX 5090", 16),
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "another card in a desktop",
		values: []float64{45},
		change: func(r *report.Report) { r.Nodes[0].NUMA = []report.NUMANode{{CPUs: 32}} },
		want:   "warn; warn slow [a/gpu0]",
	},
	{name: "that card in a server", values: []float64{45}, want: "fail; fail slow [a/gpu0]"},
	{
		name:   "x8 in a guest",
		values: []float64{27},
		change: eachGPU(func(g *report.GPU) {
			g.PCIe.Width = 8
			g.PCIe.SlotUnseen = true
		}),
		want: "ok; warn pcie-width [a/gpu0]",
	},
	{
		name:   "slow in a guest",
		values: []float64{40},
		change: eachGPU(func(g *report.GPU) { g.PCIe.SlotUnseen = true }),
		want:   "warn; warn slow [a/gpu0]",
	},
	{
		name:   "x8 among x16",
		values: []float64{27, 55},
		change: narrowSlots(1),
		want:   "ok; warn pcie-width [a/gpu0]",
	},
	{
		name:   "x8 among x16 in a guest",
		values: []float64{27, 55},
		change: func(r *report.Report) {
			narrowSlots(1)(r)
			eachGPU(func(g *report.GPU) { g.PCIe.SlotUnseen = true })(r)
		},
		want: "fail; fail pcie-width [a/gpu0]",
	},
	{
		name:   "no NVLink bridges",
		values: []float64{55, 55},
		change: withBridge(0, 0),
		want:   "ok",
	},
	{
		name:   "one left unbridged",
		values: []float64{55, 55, 55},
		change: withBridge(0, 12, 12),
		want:   "ok; warn nvlink-down [a/gpu0]",
	},
	{
		name:   "all lack some links",
		values: []float64{55, 55},
		change: onSwitch(8, 8),
		want:   "ok; warn nvlink-down [a]",
	},
	{
		name:   "but pageable",
		values: []float64{20},
		change: func(r *report.Report) { r.Tests[0].Pageable = true },
		want:   "unknown",
	},
	{
		name:   "a name and a note mean nothing",
		values: []float64{20},
		change: func(r *report.Report) {
			r.Tests[0].Name = "pageable"
			r.Tests[0].Cells[0].Note = "only 1 of the 2 transfers could run"
		},
		want: "fail; fail slow [a/gpu0]",
	},
	{
		name:   "bidirectional with a note",
		values: []float64{30, 55, 55},
		change: func(r *report.Report) {
			r.Tests[0].Pattern = report.Bidirectional
			r.Tests[0].Cells[0].Note = "a remark"
		},
		want: "warn; warn slow [a/gpu0]",
	},
	{
		name:   "bidirectional with a lost transfer",
		values: []float64{30, 55, 55},
		change: func(r *report.Report) {
			r.Tests[0].Pattern = report.Bidirectional
			r.Tests[0].Cells[0].Partial = &report.Partial{Ran: 1, Planned: 2}
		},
		want: "unknown",
	},
	{
		name:   "bidirectional and shrunk",
		values: []float64{30, 55, 55},
		change: func(r *report.Report) {
			r.Tests[0].Pattern = report.Bidirectional
			r.Tests[0].Cells[0].Cause = report.CodeLowMemory
		},
		want: "unknown",
	},
	{
		name:   "bidirectional and halved",
		values: []float64{30, 55, 55},
		change: func(r *report.Report) {
			r.Tests[0].Pattern = report.Bidirectional
			r.Tests[0].Cells[0].Halved = true
		},
		want: "unknown",
	},
	{
		name:   "the user's own transfers",
		values: []float64{30, 55, 55},
		change: func(r *report.Report) {
			r.Tests[0].Pattern = report.Bidirectional
			r.Tests[0].Custom = true
		},
		want: "unknown",
	},
}

func TestRules(t *testing.T) {
	for _, tc := range ruleCases {
		r := machine(tc.values...)
		if tc.change != nil {
			tc.change(r)
		}
		// Twice, since judging a saved report again must change nothing.
		for range 2 {
			Judge(r)
			got := string(r.Tests[0].Cells[0].Verdict)
			for _, f := range r.Findings {
				got += fmt.Sprint("; ", f.Severity, " ", f.Code, " ", f.Where)
			}
			if got != tc.want {
				t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
			}
		}
	}
}

func TestOnlyACopyHalvesTheMemorysCeiling(t *testing.T) {
	ceilings := map[report.Operation]float64{
		report.OperationCopy: 1500, report.OperationRead: 3000, report.OperationWrite: 3000,
	}
	for operation, want := range ceilings {
		r := machine(1400)
		r.Nodes[0].GPUs[0].MemoryRate = 3000
		r.Tests[0].Operation = operation
		c := &r.Tests[0].Cells[0]
		c.Src = c.Dst
		Judge(r)
		if c.Ceiling != want || c.Medium != report.MediumMemory {
			t.Errorf("%s: the ceiling is %g of %q, want %g of memory", operation, c.Ceiling, c.Medium, want)
		}
	}
}
