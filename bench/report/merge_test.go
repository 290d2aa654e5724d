package report_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gpubw/bench/report"
)

func TestMergeKeepsOneResultOfEachThing(t *testing.T) {
	only := func(r *report.Report, gpu int) *report.Report {
		return with(r, func(r *report.Report) {
			r.Nodes[0].GPUs = r.Nodes[0].GPUs[gpu : gpu+1]
			r.Tests[0].Cells = r.Tests[0].Cells[gpu : gpu+1]
		})
	}
	anonymous := func(r *report.Report) *report.Report {
		r.Nodes[0].Hostname = ""
		return r
	}
	unnamed := func(r *report.Report) *report.Report {
		r.Nodes[0].Name = ""
		return r
	}
	inSlots := func(r *report.Report) *report.Report {
		for i := range r.Nodes[0].GPUs {
			r.Nodes[0].GPUs[i].PCI = fmt.Sprintf("0000:%02x:00.0", i)
		}
		return r
	}
	fromHost1 := func(c *report.Cell) { c.Src = "a/host1" }
	type reports = []*report.Report
	for name, tc := range map[string]struct {
		reports         reports
		cells, findings string
	}{
		"two nodes": {
			reports: reports{machine("a", "x", 1), machine("b", "y", 2)},
			cells:   "a/gpu0=1 b/gpu0=2",
		},
		"a card that moved": {
			reports: reports{machine("a", "x", 1), machine("b", "x", 2)},
			cells:   "a/gpu0=1 b/gpu0=2",
		},
		"the later start": {
			reports:  reports{later(machine("a", "x", 1)), machine("a", "x", 2)},
			cells:    "a/gpu0=1",
			findings: "info measured-twice [a]",
		},
		"the later argument": {
			reports:  reports{machine("a", "x", 1), machine("a", "x", 2)},
			cells:    "a/gpu0=2",
			findings: "info measured-twice [a]",
		},
		"a new failure": {
			reports:  reports{machine("a", "x", 1), lastCell(machine("a", "x", 2), fail)},
			cells:    "a/gpu0=failed",
			findings: "info measured-twice [a]",
		},
		"an old failure": {
			reports:  reports{lastCell(machine("a", "x", 1), fail), machine("a", "x", 2)},
			cells:    "a/gpu0=2",
			findings: "info measured-twice [a]",
		},
		"an old finding": {
			reports: reports{with(machine("a", "x", 1), func(r *report.Report) {
				r.Findings = []report.Finding{{Code: "slow", Severity: report.SeverityFail, Where: []report.Place{"a/gpu0"}}}
			}), machine("a", "x", 2)},
			cells:    "a/gpu0=2",
			findings: "fail slow [a/gpu0]; info measured-twice [a]",
		},
		"an old driver fault": {
			reports:  reports{withoutDriver(machine("a", "x")), machine("a", "x", 2)},
			cells:    "a/gpu0=2",
			findings: "info measured-twice [a]",
		},
		"a new skip": {
			reports: reports{machine("a", "x", 1), lastCell(machine("a", "x", 2), skip)},
			cells:   "a/gpu0=1",
		},
		"one GPU in each run": {
			reports: reports{only(machine("a", "x", 1, 2), 1), only(machine("a", "x", 3, 4), 0)},
			cells:   "a/gpu0=3 a/gpu1=2",
		},
		"one hostname": {
			reports:  reports{machine("a", "x", 1), machine("a", "y", 2), machine("a", "z", 3), machine("a", "y", 4)},
			cells:    "a#2/gpu0=4 a#3/gpu0=3 a/gpu0=1",
			findings: "info same-hostname [a a#2 a#3]; info measured-twice [a#2]",
		},
		"a replaced card": {
			reports:  reports{inSlots(machine("a", "x", 1, 2)), withUUID(inSlots(machine("a", "x", 3, 4)), 1, "GPU-new")},
			cells:    "a/gpu0=3 a/gpu1=4",
			findings: "info measured-twice [a]; info gpu-replaced [a/gpu1]",
		},
		"other cards in the same slots, at the same time": {
			reports:  reports{inSlots(machine("a", "x", 1)), inSlots(machine("a", "y", 2))},
			cells:    "a#2/gpu0=2 a/gpu0=1",
			findings: "info same-hostname [a a#2]",
		},
		"a renumbered card": {
			reports:  reports{machine("a", "x", 1, 2), withUUID(machine("a", "x", 3), 0, "GPU-x-1")},
			cells:    "a/gpu0=3 a/gpu1=1",
			findings: "info measured-twice [a]",
		},
		"a buffer on another NUMA node": {
			reports:  reports{machine("a", "x", 1), lastCell(machine("a", "x", 2), fromHost1)},
			cells:    "a/gpu0=2",
			findings: "info measured-twice [a]",
		},
		"another size": {
			reports: reports{machine("a", "x", 1), atSmallSize(machine("a", "x", 2))},
			cells:   "a/gpu0=1 a/gpu0=2",
		},
		"nvbandwidth's run": {
			reports:  reports{machine("a", "x", 1), imported(machine("a", "", 2))},
			cells:    "a/gpu0=1",
			findings: "info measured-twice [a]",
		},
		"no hostnames": {
			reports: reports{anonymous(imported(machine("unknown", "", 1))), anonymous(imported(machine("unknown", "", 2)))},
			cells:   "unknown#2/gpu0=2 unknown/gpu0=1",
		},
		"no name": {
			reports:  reports{unnamed(machine("a", "x", 1)), machine("a", "y", 2)},
			cells:    "a#2/gpu0=2 a/gpu0=1",
			findings: "info same-hostname [a a#2]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := merge(t, tc.reports...)
			if got := strings.Join(results(m), " "); got != tc.cells {
				t.Errorf("cells are %q, want %q", got, tc.cells)
			}
			var findings []string
			for _, f := range m.Findings {
				findings = append(findings, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Where))
			}
			if got := strings.Join(findings, "; "); got != tc.findings {
				t.Errorf("findings are %q, want %q", got, tc.findings)
			}
		})
	}
}

func TestMergeRenamesEveryPlace(t *testing.T) {
	broken := lastCell(machine("a", "y", 2), func(c *report.Cell) {
		fail(c)
		c.Mismatch = &report.Mismatch{Src: c.Src, Dst: c.Dst}
	})
	broken.Findings = []report.Finding{
		{Code: "corrupt", Severity: report.SeverityFail, Where: []report.Place{"a/gpu0", "a"}},
	}
	m := merge(t, machine("a", "x", 1), broken, broken)
	c := m.Tests[0].Cells[1]
	got := append([]report.Place{c.Src, c.Dst, c.By, c.Blame[0], c.Mismatch.Src, c.Mismatch.Dst}, m.Findings[0].Where...)
	want := []report.Place{"a#2/host0", "a#2/gpu0", "a#2/gpu0", "a#2/gpu0", "a#2/host0", "a#2/gpu0", "a#2/gpu0", "a#2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if m.Findings[1].Code == "corrupt" {
		t.Error("the same finding is listed twice")
	}
}

func TestMergeKeepsWhatHasNoCells(t *testing.T) {
	empty := func(host string, status report.Status) *report.Report {
		r := machine(host, host, 1)
		r.Tests[0] = report.Test{Name: upload, Unit: report.GBps, Status: status, Reason: "no way"}
		return r
	}
	got := merge(t, empty("a", report.Skipped), machine("b", "y", 2)).Tests[0]
	if got.Status != report.Measured || got.Note != "Skipped in a run on a: no way." {
		t.Errorf("with a skip, the test is %s and notes %q", got.Status, got.Note)
	}
	got = merge(t, machine("b", "y", 2), empty("a", report.Failed)).Tests[0]
	if got.Status != report.Failed {
		t.Errorf("with a failure, the test is %s", got.Status)
	}
}

func TestMergeTellsJobsApart(t *testing.T) {
	job := func(host string, v float64) *report.Report {
		return lastCell(machine(host, host, v), func(c *report.Cell) {
			c.Src = "*/gpu*"
			c.Dst = "*/gpu*"
			c.By = "*/gpu*"
		})
	}
	if got := strings.Join(results(merge(t, job("a", 1), job("b", 2), job("a", 3))), " "); got != "*/gpu*=2 */gpu*=3" {
		t.Errorf("cells are %s", got)
	}
}

func TestMergeKeepsSumsOutOfSummaries(t *testing.T) {
	m := merge(t, summed(200), machine("a", "x", 50, 52))
	if len(m.Tests) != 2 || m.Tests[0].Name != upload+"_sum" || m.Tests[1].Summary.Max != 52 {
		t.Errorf("tests are %+v", m.Tests)
	}
}

func TestMergeHeader(t *testing.T) {
	a := later(machine("a", "x", 1))
	a.DurationS = 2
	a.Options = report.Options{Size: "1GiB", Samples: 3}
	b := machine("b", "y", 1)
	b.Complete = false
	b.Options = report.Options{Size: "1GiB"}
	b.Tool.Version = "0.2.0"
	m := merge(t, a, b, imported(machine("c", "", 1)))
	if m.Complete || !m.StartedAt.Equal(noon) || m.DurationS != 3602 || m.Tool.Version != "0.1.0, 0.2.0, v0.8" {
		t.Errorf("complete %v, started %v, lasted %g, version %s", m.Complete, m.StartedAt, m.DurationS, m.Tool.Version)
	}
	if diff := cmp.Diff(report.Options{Size: "1GiB"}, merge(t, a, b).Options); diff != "" {
		t.Error(diff)
	}
}

func TestMergeRefuses(t *testing.T) {
	simulated := with(machine("b", "y", 1), func(r *report.Report) { r.Simulated = true })
	inNanoseconds := with(machine("b", "y", 1), func(r *report.Report) { r.Tests[0].Unit = report.Nanoseconds })
	for want, reports := range map[string][]*report.Report{
		"no reports":   nil,
		"never merged": {machine("a", "x", 1), simulated},
		"in ns":        {machine("a", "x", 1), inNanoseconds},
	} {
		if _, err := report.Merge(reports...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Whatever the hostnames, a merge has one cell for each card, from its last run; it
// is a valid report; merging it again changes nothing; and its inputs are untouched.
func TestMergeLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var reports []*report.Report
		var before [][]byte
		want := map[string]float64{}
		for i := range rapid.IntRange(1, 6).Draw(t, "runs") {
			host := rapid.SampledFrom([]string{"a", "b", "a#2"}).Draw(t, "host")
			cards := rapid.SliceOfNDistinct(rapid.IntRange(0, 4), 1, 3, rapid.ID).Draw(t, "cards")
			r := machine(host, "", []float64{float64(10*i + 1), float64(10*i + 2), float64(10*i + 3)}[:len(cards)]...)
			for j, card := range cards {
				r.Nodes[0].GPUs[j].UUID = fmt.Sprint("GPU-", card)
				want[fmt.Sprint(host, " ", card)] = r.Tests[0].Cells[j].Value
			}
			reports = append(reports, r)
			before = append(before, encode(t, r))
		}
		m := merge(t, reports...)
		var sum float64
		for _, v := range want {
			sum += v
		}
		if s := m.Tests[0].Summary; s.Count != len(want) || s.Sum != sum {
			t.Fatalf("cells are %v, want %v", results(m), want)
		}
		if _, err := report.Parse(encode(t, m)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(m, merge(t, m)); diff != "" {
			t.Fatal(diff)
		}
		for i, r := range reports {
			if !bytes.Equal(before[i], encode(t, r)) {
				t.Fatalf("input %d was changed", i)
			}
		}
	})
}
