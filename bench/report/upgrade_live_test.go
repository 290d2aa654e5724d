//go:build cgo

package report_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gpubw/bench"
	"gpubw/bench/report"
)

// stripFacts removes the fields that version 0.1.0 did not write, and that Parse can derive.
func stripFacts(r *report.Report) {
	r.Verdict = ""
	for i := range r.Nodes {
		r.Nodes[i].Verdict = ""
		r.Nodes[i].PartVerdicts = nil
	}
	for i := range r.Findings {
		r.Findings[i].Devices = nil
	}
	for i := range r.Tests {
		t := &r.Tests[i]
		*t = report.Test{
			Name: t.Name, About: t.About, Note: t.Note, Pattern: t.Pattern,
			Status: t.Status, Reason: t.Reason, Unit: t.Unit, Summary: t.Summary, Cells: t.Cells,
		}
		for k := range t.Cells {
			t.Cells[k].Medium = ""
			t.Cells[k].Partial = nil
		}
	}
}

func TestAnOldReportGetsTheFactsAndVerdictsOfAFreshOne(t *testing.T) {
	// The tests that version 0.1.0 has.
	var oldTests []string
	for _, info := range bench.Tests()[:70] {
		oldTests = append(oldTests, info.Name)
	}
	for name, tc := range map[string]struct {
		options bench.Options
		// interrupt stops the run in its first test.
		interrupt bool
		// shows reports whether the run's first test has the fact that the case is about.
		shows func(report.Test) bool
	}{
		"every test": {
			options: bench.Options{Simulate: "gb200:2", Devices: []string{"0,1"}, Tests: oldTests, Samples: 1},
			shows:   func(t report.Test) bool { return t.Cells[0].Medium == report.MediumC2C },
		},
		"sampled pairs": {
			options: bench.Options{Simulate: "pcie-4gpu", Tests: []string{"4"}, Pairs: new(5), Seed: 7},
			shows:   func(t report.Test) bool { return t.SampledPairs != nil },
		},
		"nodes that skip": {
			options: bench.Options{
				Simulate: "gb200:3", Devices: []string{"0,1"}, Tests: []string{"4"},
				Faults: []string{"mig:node=1,gpu=0", "mig:node=2,gpu=0"},
			},
			shows: func(t report.Test) bool { return len(t.SkippedOn) == 1 && t.SkippedOn[0].Count == 2 },
		},
		"a lost transfer": {
			options: bench.Options{Simulate: "pcie-4gpu", Tests: []string{"8"}, Faults: []string{"hang:gpu=3"}},
			shows:   func(t report.Test) bool { return t.Cells[0].Partial != nil },
		},
		"the user's transfers": {
			options: bench.Options{Simulate: "pcie-4gpu", Transfers: []string{"host->gpu0", "host->gpu1"}},
			shows:   func(t report.Test) bool { return t.Custom },
		},
		"cut short": {
			options:   bench.Options{Simulate: "hgx-h100", Tests: []string{"4"}},
			interrupt: true,
			shows:     func(t report.Test) bool { return t.CutShort },
		},
	} {
		t.Run(name, func(t *testing.T) {
			saved := encode(t, simulate(t, tc.options, tc.interrupt))
			fresh := parse(t, saved)
			if !tc.shows(fresh.Tests[0]) {
				t.Fatalf("the run lacks the fact: %+v", fresh.Tests[0])
			}
			old := parse(t, saved)
			stripFacts(old)
			old = parse(t, encode(t, old))
			// Only judging tells a test's kind of path.
			if diff := cmp.Diff(fresh, old, cmpopts.IgnoreFields(report.Test{}, "Path")); diff != "" {
				t.Fatalf("as read (-fresh +old):\n%s", diff)
			}
			bench.Judge(old)
			if diff := cmp.Diff(fresh, old); diff != "" {
				t.Errorf("as judged (-fresh +old):\n%s", diff)
			}
		})
	}
}

func simulate(t *testing.T, o bench.Options, interrupt bool) *report.Report {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.OnProgress = func(p bench.Progress) {
		if interrupt && p.Done > 0 {
			cancel()
		}
	}
	r, err := bench.Run(ctx, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func savedReport(t *testing.T, name string) *report.Report {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, data)
}

func TestSavedReportsGetTheFactsOfTheCatalogue(t *testing.T) {
	catalogue := map[string]report.Test{}
	for _, info := range bench.Tests() {
		catalogue[info.Name] = info.Describe()
	}
	ofTheRun := cmpopts.IgnoreFields(report.Test{}, "About", "Note", "Method", "Status", "Reason", "Summary", "Cells")
	for _, name := range []string{"v1-gb200.json", "v1-pcie.json"} {
		for _, test := range savedReport(t, name).Tests {
			if diff := cmp.Diff(catalogue[test.Name], test, ofTheRun); diff != "" || test.Method != test.Note {
				t.Errorf("%s: %s has the method %q (-catalogue +saved):\n%s", name, test.Name, test.Method, diff)
			}
		}
	}
}
