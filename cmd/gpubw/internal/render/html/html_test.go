package html

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
	"gpubw/cmd/gpubw/internal/render/view"
)

// The checks share one browser, which is slow to start.
func TestInABrowser(t *testing.T) {
	b := newTab(t)
	t.Run("the verdict and the findings come first", b.checkOrder)
	t.Run("a cluster opens with its bad nodes", b.checkFleet)
	t.Run("a matrix has its figures and marks in place", b.checkMatrix)
	t.Run("a rack's matrix tells what is under the pointer", b.checkDenseGrid)
	t.Run("the picture of a node marks its faulty part", b.checkPicture)
	t.Run("a faulty node prints on one page", b.checkPrint)
	t.Run("a sweep rises towards its ceiling", b.checkCurve)
	t.Run("sweeps of one path share a chart", b.checkOverlay)
	t.Run("a comparison shows both runs", b.checkComparison)
	t.Run("compared sweeps share a chart", b.checkComparedSweeps)
	t.Run("rates, temperature and findings share an axis of time", b.checkHistory)
	t.Run("a rack's history opens at its faulty node", b.checkHistoryOfARack)
	t.Run("names stay text", b.checkHostileNames)
	t.Run("nothing is wider than a narrow window", b.checkNarrowWindow)
	t.Run("text stands out in light and dark", b.checkContrast)
}

// sectionOf returns a JavaScript expression for a test's section.
func sectionOf(f *rendertest.Fixture, test string) string {
	index := slices.IndexFunc(view.New(f.Report).Shown, func(t *view.Test) bool { return t.Name == test })
	return fmt.Sprintf("document.getElementById('test%d')", index)
}

func (b *tab) checkOrder(t *testing.T) {
	b.open(t, rendertest.FaultyNode().Simulate())
	top, _, _ := strings.Cut(evaluate[string](t, b, "document.body.innerText"), "Summary")
	rendertest.WantWords(t, top,
		"FAIL slow at n0/gpu2", "SIMULATED", "corrupt at n0/gpu4, n0/gpu5: The evidence. n0/gpu4: PCI 0000:50:00.0",
		"-000000000005 Next: The next step.")
}

func (b *tab) checkFleet(t *testing.T) {
	b.open(t, rendertest.MixedFleet())
	rendertest.WantWords(t, evaluate[string](t, b, "document.querySelector('header').innerText"),
		"FAIL 59 of 64 nodes pass, 1 with warnings", "n[9-10] FAIL pcie-width at gpu1", "Failed nodes: n[9-10,41,50]",
		"n2 n3* n4", "n8 n9! n10! n11", "n20?")
	rendertest.WantWords(t, evaluate[string](t, b, "document.getElementById('summary').innerText"),
		"host → GPU 3 faulty, 124 healthy, 1 unchecked", "Unchecked: host links at n20/gpu1")
}

func (b *tab) checkMatrix(t *testing.T) {
	f := rendertest.FaultyNode()
	b.open(t, f)
	body := sectionOf(f, "device_to_device_memcpy_read_ce") + ".querySelector('tbody')"
	rows := evaluate[[][]string](t, b, "[..."+body+".rows].map(r => [...r.cells].slice(1).map(c => c.innerText))")
	got := []string{rows[2][5], rows[5][2], rows[6][5], rows[4][5], rows[5][5]}
	want := []string{"285.0!", "381.5", "286.4*", "FAIL", "-"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func (b *tab) checkDenseGrid(t *testing.T) {
	f := rendertest.FaultyRack()
	b.open(t, f)
	body := sectionOf(f, "multinode_device_to_device_memcpy_read_ce") + ".querySelector('tbody')"
	for square, want := range map[[2]int]string{
		{30, 4}:  "n7/gpu2 → n1/gpu0 by n1/gpu0: 285.0 GB/s",
		{12, 49}: "n3/gpu0 → n12/gpu1 by n12/gpu1: failed: byte 7 arrived wrong",
		{71, 0}:  "row n17/gpu3, column n0/gpu0: 38",
	} {
		cell := fmt.Sprintf("%s.rows[%d].cells[%d]", body, square[0], 1+square[1])
		evaluate[bool](t, b, cell+".dispatchEvent(new PointerEvent('pointerover', {bubbles: true}))")
		rendertest.WantWords(t, evaluate[string](t, b, cell+".title"), want)
	}
}

func (b *tab) checkPicture(t *testing.T) {
	b.open(t, rendertest.New(1, 4).EveryLayout().Narrow("n0/gpu1"))
	marked := evaluate[[]string](t, b, "[...document.querySelectorAll('.tree .fail')].map(e => e.innerText)")
	if len(marked) != 2 {
		t.Fatalf("want one link and one part marked, got %q", marked)
	}
	rendertest.WantWords(t, strings.Join(marked, " "), "27.6 GB/s! gpu1! 0000:20:00.0")
}

func (b *tab) checkPrint(t *testing.T) {
	b.open(t, rendertest.FaultyNode())
	printed, err := chromedp.Call(b.ctx, cdppage.PrintToPDF, cdppage.PrintToPDFParams{})
	if err != nil {
		t.Fatal(err)
	}
	pages := len(regexp.MustCompile(`/Type\s*/Page\b`).FindAll(printed.Data, -1))
	if pages != 1 {
		t.Errorf("it takes %d pages", pages)
	}
}

func (b *tab) checkCurve(t *testing.T) {
	b.open(t, rendertest.New(1, 1).Sweeps())
	tops := evaluate[[]float64](t, b,
		"[...document.querySelectorAll('#test0 .ceiling, #test0 .dot')].map(e => e.getBoundingClientRect().top)")
	ceiling := tops[0]
	dots := tops[1:]
	if len(dots) != 7 || dots[0] <= dots[3] || dots[3] <= dots[6] || dots[6] <= ceiling {
		t.Errorf("from the top, the ceiling is at %v and the points are at %v", ceiling, dots)
	}
}

func (b *tab) checkHostileNames(t *testing.T) {
	b.open(t, rendertest.HostileNames())
	rendertest.WantWords(t, evaluate[string](t, b, "document.title"), "gpubw: FAIL", "<script>")
	elements := evaluate[int](t, b, "document.querySelectorAll('script, img').length")
	if elements != 1 {
		t.Errorf("%d scripts and images, want the page's own script alone", elements)
	}
}

func (b *tab) checkNarrowWindow(t *testing.T) {
	const windowWidth = 480
	for _, f := range []*rendertest.Fixture{
		rendertest.New(1, 1).EveryLayout(), rendertest.FaultyRack(), rendertest.Oddities(), rendertest.UnevenCluster(),
		rendertest.MixedFleet(),
	} {
		b.open(t, f)
		b.do(t, chromedp.EmulateViewport(windowWidth, 900))
		width := evaluate[int](t, b, "document.documentElement.scrollWidth")
		if width > windowWidth {
			t.Errorf("the page is %d pixels wide", width)
		}
		const verdicts = "[...document.querySelectorAll('#summary td:nth-child(2)')]"
		edge := evaluate[float64](t, b, "Math.max(0, ..."+verdicts+".map(e => e.getBoundingClientRect().right))")
		if edge > windowWidth {
			t.Errorf("the verdicts reach to pixel %g", edge)
		}
	}
}

func (b *tab) checkContrast(t *testing.T) {
	f := rendertest.New(3, 4).EveryLayout().Slow("n0/gpu2", report.VerdictFail).Slow("n1/gpu2", report.VerdictWarn)
	b.open(t, f.Corrupt("n0/gpu0", "n0/gpu1").Simulate().Finding("note", report.SeverityInfo))
	var backgrounds []string
	for _, scheme := range []string{"light", "dark"} {
		media := emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		backgrounds = append(backgrounds, evaluate[string](t, b, "getComputedStyle(document.body).backgroundColor"))
		faint := evaluate[[]string](t, b, rendertest.ReadFile(t, "testdata/contrast.js"))
		if len(faint) > 0 {
			t.Errorf("hard to read in %s: %q", scheme, faint)
		}
	}
	if backgrounds[0] == backgrounds[1] {
		t.Errorf("both schemes have the background %s", backgrounds[0])
	}
}
