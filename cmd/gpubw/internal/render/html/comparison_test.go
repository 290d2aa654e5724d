package html

import (
	"io"
	"testing"

	"github.com/chromedp/chromedp"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
	"gpubw/cmd/gpubw/internal/render/view"
)

func (b *tab) openComparison(t *testing.T, before, after *rendertest.Fixture) {
	t.Helper()
	comparison, err := report.Compare(before.Report, after.Report, 0.05)
	if err != nil {
		t.Fatal(err)
	}
	c := &view.Comparison{
		Comparison: comparison,
		Old:        view.Run{File: "<img src=x>.json", Report: before.Report},
		New:        view.Run{File: "new.json", Report: after.Report},
	}
	write := func(w io.Writer, _ *report.Report) error { return WriteComparison(w, c) }
	b.openPage(t, rendertest.Output(t, write, after.Report))
}

func halve(c *report.Cell) { c.Value /= 2 }

func (b *tab) checkComparison(t *testing.T) {
	b.openComparison(t, rendertest.New(1, 2).EveryLayout(), rendertest.New(1, 2).EveryLayout().Change(halve))
	rendertest.WantWords(t, evaluate[string](t, b, "document.body.innerText"),
		"REGRESSION", "Old: <img src=x>.json", "New: new.json", "-50.0% worse")
	if n := evaluate[int](t, b, "document.querySelectorAll('script, img').length"); n != 0 {
		t.Errorf("%d scripts and images", n)
	}
	widths := evaluate[[]float64](t, b,
		"[...document.querySelectorAll('#tests section:last-child .bar')].map(e => e.getBoundingClientRect().width)")
	if ratio := widths[1] / widths[0]; ratio < 0.48 || ratio > 0.52 {
		t.Errorf("the bars are %v wide", widths)
	}
	const narrow = 480
	b.do(t, chromedp.EmulateViewport(narrow, 900))
	if width := evaluate[int](t, b, "document.documentElement.scrollWidth"); width > narrow {
		t.Errorf("the page is %d pixels wide", width)
	}
}

func (b *tab) checkComparedSweeps(t *testing.T) {
	b.openComparison(t, rendertest.New(1, 2).Sweeps(), rendertest.New(1, 2).Sweeps().Change(halve))
	tops := evaluate[[]float64](t, b,
		"[...document.querySelectorAll('#tests section:last-child .line')].map(e => e.getBoundingClientRect().top)")
	if len(tops) != 2 || tops[0] >= tops[1] {
		t.Errorf("the old and the new curve reach up to %v", tops)
	}
}

func (b *tab) checkOverlay(t *testing.T) {
	b.open(t, rendertest.New(1, 2).Sweeps())
	rendertest.WantWords(t, evaluate[string](t, b, "document.getElementById('overlays').innerText"),
		"host → GPU", "host_to_device_memcpy_ce", "host_to_device_bidirectional_memcpy_ce")
	colours := evaluate[[]string](t, b,
		"[...document.querySelectorAll('#overlays .line')].map(e => getComputedStyle(e).stroke)")
	if len(colours) != 2 || colours[0] == colours[1] {
		t.Errorf("the lines' colours are %q", colours)
	}
}
