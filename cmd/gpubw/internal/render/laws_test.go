package render

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
)

func TestNothingButTextReachesTheTerminal(t *testing.T) {
	colours := regexp.MustCompile("\x1b\\[[0-9;]+m")
	isControl := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	rendertest.Check(t, func(t *rapid.T) {
		r := rendertest.AnyReport(t)
		width := rapid.IntRange(0, 200).Draw(t, "width")
		before := written(t, "json", r, Style{})
		for _, format := range []string{"text", "csv", "prometheus", "html"} {
			got := written(t, format, r, Style{Width: width, Verbose: true})
			if !utf8.ValidString(got) || strings.ContainsFunc(got, isControl) {
				t.Fatalf("%s holds a control character: %q", format, got)
			}
		}
		coloured := written(t, "text", r, Style{Colour: true, Width: width})
		diff := cmp.Diff(written(t, "text", r, Style{Width: width}), colours.ReplaceAllString(coloured, ""))
		if diff != "" {
			t.Fatalf("colour changes the layout:\n%s", diff)
		}
		if written(t, "json", r, Style{}) != before {
			t.Fatal("writing changed the report")
		}
	})
}

func TestRatesThatTookTurnsAreNeverAdded(t *testing.T) {
	// Every sum of these ends in .2, .4, .6 or .8, and none of the figures does.
	const rate = 1000.1
	sums := regexp.MustCompile(`\b\d+000\.[2468]`)
	takeTurns := func(c *report.Cell) {
		c.Value = rate
		if c.Reverse > 0 {
			c.Reverse = rate
		}
		c.Overlap = new(0.89)
		c.Share = 0
		c.Ceiling = 0
		c.CV = nil
	}
	for _, f := range []*rendertest.Fixture{
		rendertest.New(1, 1), rendertest.New(1, 4), rendertest.New(2, 4), rendertest.New(18, 4),
	} {
		f.Sweeps().EveryLayout().Change(takeTurns)
		for _, format := range []string{"text", "html"} {
			got := written(t, format, f.Report, Style{Verbose: true})
			if sums.MatchString(got) {
				t.Errorf("%s of %d GPUs shows the sum %s", format, len(f.GPUs()), sums.FindString(got))
			}
			rendertest.WantWords(t, got, "1000.1", "their rates are not added")
		}
	}
}
