//go:build cgo

package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench"
	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/rendertest"
	"gpubw/cmd/gpubw/internal/render/table"
	"gpubw/cmd/gpubw/internal/render/view"
)

func TestAHealthyServerTakesFewLines(t *testing.T) {
	r, err := bench.Run(t.Context(), bench.Options{Simulate: "hgx-h100", Samples: 2})
	if err != nil {
		t.Fatal(err)
	}
	got := written(t, "text", r, Style{})
	if strings.Count(got, "\n") > 100 {
		t.Errorf("it takes over 100 lines:\n%s", got)
	}
	for _, test := range view.New(r).Shown {
		if test.Path == "" || !strings.Contains(got, "\n"+test.Name+" ") {
			t.Errorf("%s has no line, or no kind of path (%q)", test.Name, test.Path)
		}
	}
}

// checkCluster checks so many nodes, of which three are faulty.
func checkCluster(tb testing.TB, nodes string) *report.Report {
	tb.Helper()
	r, err := bench.Check(tb.Context(), bench.Options{
		Simulate: "hgx-h100:" + nodes,
		Faults:   []string{"pcie-width:node=1,gpu=3", "nic-slow:node=2,nic=6", "ecc:node=4,gpu=4"},
	}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

// linesToCauses counts the lines up to the one by which the verdict and the three causes have been told.
func linesToCauses(tb testing.TB, r *report.Report) int {
	tb.Helper()
	lines := strings.Split(written(tb, "text", r, Style{}), "\n")
	last := 0
	for _, want := range []string{"nodes pass", "pcie-width at gpu3", "slow at nic6", "memory-errors at gpu4"} {
		i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, want) })
		if i < 0 {
			tb.Fatalf("no line has %q", want)
		}
		last = max(last, i+1)
	}
	return last
}

func BenchmarkLinesToTheCausesOf64Nodes(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(linesToCauses(b, checkCluster(b, "64"))), "lines")
	}
}

func TestAFaultyCluster(t *testing.T) {
	r := checkCluster(t, "6")
	lines := linesToCauses(t, r)
	if lines > 24 {
		t.Errorf("the causes take %d lines", lines)
	}
	// Of the 48 NICs, one is slow and one is behind the narrow link.
	rendertest.WantWords(t, written(t, "text", r, Style{}), "carries 24.1 GB/s; 46 other NICs carry 48.1",
		"GUID 0200:0000:0002:0006, firmware simulated, chassis SIMC00002", "gpubw "+bench.Version)

	tests := view.New(r).Shown
	rails := tests[slices.IndexFunc(tests, func(t *view.Test) bool { return t.Path == report.PathGPUNetwork })]
	grid := rails.Detail().Grids[0]
	var marked []string
	for _, row := range grid.Rows {
		for i, field := range row.Fields {
			if field.Tone != table.Normal {
				marked = append(marked, row.Fields[0].Text+" "+grid.Columns[i].Title)
			}
		}
	}
	diff := cmp.Diff([]string{"sim1 nic3", "sim2 nic6"}, marked)
	if diff != "" {
		t.Errorf("the grid marks others than the faulty parts:\n%s", diff)
	}
}
