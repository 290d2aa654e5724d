package text

import (
	"io"
	"strings"
	"testing"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
	"gpubw/cmd/gpubw/internal/render/words"
)

func written(t *testing.T, f *rendertest.Fixture, style Style) string {
	t.Helper()
	return rendertest.Output(t, func(w io.Writer, r *report.Report) error { return Write(w, r, style) }, f.Report)
}

func TestLayouts(t *testing.T) {
	for name, f := range map[string]*rendertest.Fixture{
		"one-gpu":       rendertest.New(1, 1).EveryLayout(),
		"node":          rendertest.FaultyNode(),
		"two-nodes":     rendertest.New(2, 4).EveryLayout().Summarized(),
		"rack":          rendertest.FaultyRack(),
		"sweep-one-gpu": rendertest.New(1, 1).Sweeps(),
		"sweep-node":    rendertest.New(1, 4).Sweeps(),
		"oddities":      rendertest.Oddities(),
		"imported":      rendertest.Imported(),
		"no-gpu":        rendertest.New(1, 0).HostTests().Finding("no-gpu", report.SeverityInfo, "n0"),
		"check":         rendertest.FaultyNode().Command("check"),
		"doctor":        rendertest.UnevenCluster(),
	} {
		t.Run(name, func(t *testing.T) { rendertest.Golden(t, name+".txt", written(t, f, Style{})) })
	}
}

func TestVerboseLayout(t *testing.T) {
	f := rendertest.New(2, 4).EveryLayout().Summarized()
	rendertest.Golden(t, "two-nodes-verbose.txt", written(t, f, Style{Verbose: true}))
}

func TestATestIsShownInFullOnlyForAReason(t *testing.T) {
	healthy := func() *rendertest.Fixture { return rendertest.New(1, 4).EveryLayout() }
	named := healthy()
	named.Options.Tests = []string{"*"}
	all := len(named.Tests)
	for name, c := range map[string]struct {
		fixture *rendertest.Fixture
		verbose bool
		want    int
	}{
		"healthy":       {fixture: healthy()},
		"verbose":       {fixture: healthy(), verbose: true, want: all},
		"named":         {fixture: named, want: all},
		"failed":        {fixture: healthy().Corrupt("n0/gpu0", "n0/gpu1"), want: 2},
		"marked":        {fixture: healthy().Slow("n0/gpu0", report.VerdictWarn), want: 2},
		"check":         {fixture: healthy().Slow("n0/gpu0", report.VerdictWarn).Command("check")},
		"verbose check": {fixture: healthy().Command("check"), verbose: true, want: all},
	} {
		got := written(t, c.fixture, Style{Verbose: c.verbose})
		if strings.Count(got, "What one cell is.") != c.want || strings.Contains(got, "Host memory:") != c.verbose {
			t.Errorf("%s: want %d tests in full, got:\n%s", name, c.want, got)
		}
	}
}

func TestCheckTellsWhyATestFailedAsAWhole(t *testing.T) {
	rendertest.WantWords(t, written(t, rendertest.Oddities().Command("check"), Style{}),
		"device_local_copy failed: out of memory")
}

func TestNarrowLayout(t *testing.T) {
	rendertest.Golden(t, "one-gpu-narrow.txt", written(t, rendertest.New(1, 1).EveryLayout(), Style{Width: 72}))
}

func TestCheckStartsWithTheVerdict(t *testing.T) {
	healthy := func() *rendertest.Fixture { return rendertest.New(1, 2).EveryLayout() }
	cutShort := healthy()
	cutShort.Complete = false
	untested := healthy()
	untested.Nodes[0].Untested = []report.UntestedGPU{{Index: 2}}
	failedSilently := healthy().Corrupt("n0/gpu0", "n0/gpu1")
	failedSilently.Findings = nil
	for want, f := range map[string]*rendertest.Fixture{
		"PASS: no fault was found on 2 GPUs\n":               healthy(),
		"PASS (simulated): no fault":                         healthy().Simulate(),
		"PASS: no fault was found on 4 GPUs, but no figure":  rendertest.Imported(),
		"PASS with warnings: slow at n0/gpu1\n":              healthy().Slow("n0/gpu1", report.VerdictWarn),
		"FAIL: corrupt at n0/gpu0 and n0/gpu1\n":             healthy().Corrupt("n0/gpu0", "n0/gpu1"),
		"FAIL: measurements failed in device_to_device_memc": failedSilently,
		"INCONCLUSIVE: the run was cut short\n":              cutShort,
		"INCONCLUSIVE: not every GPU was measured\n":         untested,
		"INCONCLUSIVE: no GPU was measured\n":                rendertest.New(1, 2).HostTests(),
	} {
		got := written(t, f.Command("check"), Style{})
		if !strings.HasPrefix(got, want) {
			t.Errorf("want a start of %q, got:\n%s", want, got)
		}
	}
}

func TestTextDoesNotGrowWithTheCluster(t *testing.T) {
	lines := func(nodes int, command string) int {
		f := rendertest.New(nodes, 8).Command(command)
		for range 7 {
			f.Add("host_to_device_memcpy_ce", report.OneWay, f.FromHost())
		}
		f.Add("device_to_device_memcpy_read_ce", report.OneWay, rendertest.WithReverse(f.PairsWithinNodes(), 1))
		f.Slow("n9/gpu3", report.VerdictFail)
		return strings.Count(written(t, f, Style{}), "\n")
	}
	for _, command := range []string{"run", "check", "doctor"} {
		few := lines(32, command)
		many := lines(160, command)
		if many != few || many > 80 {
			t.Errorf("%s takes %d lines for 32 nodes and %d for 160", command, few, many)
		}
	}
}

func TestEveryFailingPlaceIsNamed(t *testing.T) {
	f := rendertest.New(40, 1).Command("check")
	want := []string{"and 32 others"}
	for _, gpu := range f.GPUs() {
		f.Finding("pcie-width", report.SeverityFail, gpu)
		want = append(want, string(gpu))
	}
	rendertest.WantWords(t, written(t, f, Style{}), want...)
}

func TestTextKeepsWithinTheTerminal(t *testing.T) {
	for _, f := range []*rendertest.Fixture{
		rendertest.New(1, 1).EveryLayout(),
		rendertest.FaultyNode(),
		rendertest.FaultyRack(),
		rendertest.New(1, 16).EveryLayout(),
		rendertest.New(1, 4).Sweeps(),
		rendertest.Oddities(),
		rendertest.FaultyRack().Command("check"),
		rendertest.New(1, 8).Command("doctor"),
	} {
		for _, width := range []int{80, 100, 120} {
			for line := range strings.SplitSeq(written(t, f, Style{Width: width, Verbose: true}), "\n") {
				if words.Width(line) > width {
					t.Errorf("wider than %d columns: %q", width, line)
				}
			}
		}
	}
}

func TestWideCharactersKeepColumnsInLine(t *testing.T) {
	f := rendertest.New(1, 2).Command("doctor")
	f.Nodes[0].GPUs[0].Board = &report.Board{Serial: "加速器"}
	var starts []int
	for line := range strings.Lines(written(t, f, Style{})) {
		if before, _, ok := strings.Cut(line, "GPU-"); ok {
			// Each of the serial's three characters takes two columns.
			starts = append(starts, len([]rune(before))+3*strings.Count(before, "加"))
		}
	}
	if len(starts) != 2 || starts[0] != starts[1] {
		t.Errorf("the UUIDs start in columns %v", starts)
	}
}

func TestCheckSaysWhatItCovers(t *testing.T) {
	f := rendertest.New(1, 4).EveryLayout().Command("check")
	f.Coverage = []report.Coverage{{What: report.AspectHostLink, Healthy: 3, Unchecked: 1}}
	f.Leave(report.AspectCounters, false, "n0").Leave(report.AspectLinkState, false, "n0")
	rendertest.WantWords(t, written(t, f, Style{}), "PASS: ",
		"host -> GPU 3 healthy, 1 unchecked",
		"Unchecked: error counters, link widths and speeds at n0: the reason")

	f.Leave(report.AspectHostLink, true, "n0/gpu2")
	rendertest.WantWords(t, written(t, f, Style{}), "INCONCLUSIVE: the run cannot vouch for host links at n0/gpu2",
		"Unchecked: host links at n0/gpu2: the reason Unchecked: error counters")
}

func TestANarrowLinkShowsItsShareOfTheWholeOne(t *testing.T) {
	f := rendertest.New(1, 2)
	f.Nodes[0].GPUs[1].Board = &report.Board{Serial: "165", ModuleID: new(0)}
	f.Add("host_to_device_memcpy_ce", report.OneWay, f.FromHost())
	f.Narrow("n0/gpu1")
	const identity = "n0/gpu1: PCI 0000:20:00.0, module 0, serial 165, GPU-00000000-0000-4000-8000-000000000001"
	rendertest.WantWords(t, written(t, f, Style{}), "27.6! 0.07% 63.0 44% PCIe Gen5 x8", identity)
	rendertest.WantWords(t, written(t, f.Command("check"), Style{}), "27.6! GB/s 63.0 44% 512 MiB PCIe Gen5 x8", identity)
}

func TestTakingTurnsIsToldOnce(t *testing.T) {
	f := rendertest.New(1, 4)
	f.Add("host_to_all_memcpy_ce", report.AllAtOnce, f.FromHost())
	f.Change(func(c *report.Cell) {
		c.Overlap = new(0.1)
		c.Note = "they ran in turn"
	})
	got := written(t, f, Style{Verbose: true})
	rendertest.WantWords(t, got, "not concurrent (every cell): the transfers took turns")
	if strings.Count(got, "turn") != 1 {
		t.Errorf("it is told again:\n%s", got)
	}
}

func TestKernelsAreNamed(t *testing.T) {
	f := rendertest.New(1, 2)
	for name, kernels := range map[string][]string{"alike": {"stride", "stride"}, "mixed": {"stride", "resident"}} {
		cells := f.Add(name, report.OneWay, f.FromHost()).Cells
		cells[0].Kernel = kernels[0]
		cells[1].Kernel = kernels[1]
	}
	rendertest.WantWords(t, written(t, f, Style{Verbose: true}),
		"stride in alike", "stride and resident in mixed", "kernel (host0 -> gpu1): resident")
}
