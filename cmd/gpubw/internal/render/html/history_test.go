package html

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
)

// A span is where something lies across the page, in pixels.
type span struct{ Left, Right float64 }

// spanOf returns that of the first element in the history that matches a selector and has some text.
func (b *tab) spanOf(t *testing.T, selector, text string) span {
	t.Helper()
	return evaluate[span](t, b, `(element => {
		const box = element.getBoundingClientRect();
		return {Left: box.left, Right: box.right};
	})([...document.querySelectorAll('#history `+selector+`')].find(e => e.textContent.includes('`+text+`')))`)
}

func (s span) middle() float64 { return (s.Left + s.Right) / 2 }

func (b *tab) checkHistory(t *testing.T) {
	b.open(t, rendertest.New(1, 4).EveryLayout().Soaked("n0/gpu2"))
	rendertest.WantWords(t, evaluate[string](t, b, "document.body.innerText"),
		"Soaked for 1h in 60 rounds", "Seen from 21m to 22m (first at 2026-03-04 05:27:07 UTC), after a sudden drop.")
	twenty := b.spanOf(t, "text", "20m").middle()
	minute := (b.spanOf(t, "text", "30m").middle() - twenty) / 10
	bar := b.spanOf(t, ".area.fail", "slow at gpu2, from 21m to 22m")
	if math.Abs(bar.Left-(twenty+minute)) > 1 || math.Abs(bar.Right-(twenty+2*minute)) > 1 {
		t.Errorf("the finding is at %v, with minute 20 at %g and %g for a minute", bar, twenty, minute)
	}
	// The path's line has its low points, and the temperature's its high ones, at the two ends of the bar.
	for selector, sign := range map[string]string{".line.fail": "1", ".line.strong": "-1"} {
		extreme := evaluate[span](t, b, `(path => {
			const points = path.getAttribute('d').replace('h0', '').split(/[ML]/).slice(1)
				.map(p => new DOMPoint(...p.split(' ')));
			const furthest = Math.max(...points.map(p => `+sign+` * p.y));
			const xs = points.filter(p => `+sign+` * p.y == furthest).map(p => p.matrixTransform(path.getScreenCTM()).x);
			return {Left: Math.min(...xs), Right: Math.max(...xs)};
		})(document.querySelector('#history `+selector+`'))`)
		if math.Abs(extreme.Left-bar.Left) > 1 || math.Abs(extreme.Right-bar.Right) > 1 {
			t.Errorf("%s leaves the others at %v, and the finding is at %v", selector, extreme, bar)
		}
	}
	marked := evaluate[[]string](t, b, "[...document.querySelectorAll('.line.fail title')].map(e => e.textContent)")
	for _, tip := range marked {
		if !strings.Contains(tip, "gpu2") {
			t.Errorf("a healthy path is marked: %s", tip)
		}
	}
}

func (b *tab) checkHistoryOfARack(t *testing.T) {
	f := rendertest.New(18, 4)
	f.Add("host_to_device_memcpy_ce", report.OneWay, f.FromHost())
	b.open(t, f.Soaked("n11/gpu1"))
	overview := evaluate[string](t, b,
		"[...document.querySelector('#history .card').querySelectorAll('.name, text.fail')].map(e => e.textContent).join()")
	if overview != "slow at n11/gpu1!,n11,n11" {
		t.Errorf("the overview names %q", overview)
	}
	open := evaluate[[]string](t, b, "[...document.querySelectorAll('#history [open] summary')].map(e => e.innerText)")
	if len(open) != 1 || open[0] != "n11 slow at gpu1" {
		t.Errorf("the open nodes are %q", open)
	}
}

func TestHistoryOfRunsIsByDate(t *testing.T) {
	f := rendertest.New(1, 2).EveryLayout().Soaked("n0/gpu1")
	f.Soak = nil
	rendertest.WantWords(t, rendertest.Output(t, Write, f.Report),
		">Mar 4 05:30<", "slow at gpu1, from 2026-03-04 05:27:07 UTC to 2026-03-04 05:28:07 UTC")
}

func TestHistoryOfAFleetKeepsItsFaultyNode(t *testing.T) {
	f := rendertest.New(200, 1)
	f.Add("host_to_device_memcpy_ce", report.OneWay, f.FromHost())
	page := rendertest.Output(t, Write, f.Soaked("n199/gpu0").Report)
	rendertest.WantWords(t, page, ">slow at n199/gpu0!<", "The paths of 56 other nodes are only in the JSON.")
}

func TestEveryChartHasFiniteCoordinates(t *testing.T) {
	notANumber := regexp.MustCompile(` (?:[dxy]|viewBox)="[^"]*(?:NaN|Inf)[^"]*"`)
	rendertest.Check(t, func(t *rapid.T) {
		page := rendertest.Output(t, Write, rendertest.AnyReport(t))
		if notANumber.MatchString(page) {
			t.Fatal(notANumber.FindString(page))
		}
	})
}
