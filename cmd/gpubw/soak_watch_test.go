package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"gpubw/bench"
	"gpubw/bench/report"
)

func progressWith(findings ...report.Finding) bench.SoakProgress {
	return bench.SoakProgress{Left: 90 * time.Minute, Findings: findings, Report: func() *report.Report { return nil }}
}

var slowGPU = report.Finding{
	Code: report.CodeSlow, Severity: report.SeverityFail, Where: []report.Place{"a\x1b/gpu3"}, Message: "low", FirstS: 61,
}

func TestWatchSavesOftenAndAtEachNewFinding(t *testing.T) {
	var second int
	var savedAt []int
	var log strings.Builder
	w := newSoakWatch(&log, time.Hour, func(*report.Report) error {
		savedAt = append(savedAt, second)
		if second == 45 && strings.Contains(log.String(), "FAIL") {
			t.Error("the finding was told before it was saved")
		}
		if second >= 40 && second < 85 {
			return errors.New("cannot write a.json: no space left on device")
		}
		return nil
	})
	w.now = func() time.Time { return time.Unix(int64(second), 0) }
	for second = range 100 {
		if second < 45 {
			w.update(progressWith())
		} else {
			w.update(progressWith(slowGPU))
		}
	}
	if !slices.Equal(savedAt, []int{0, 20, 40, 45, 65, 85}) {
		t.Errorf("saved at %v s", savedAt)
	}
	const want = "gpubw: cannot write a.json: no space left on device; the soak goes on, and will try again\n" +
		`gpubw: 1m1s: FAIL slow at a\x1b/gpu3: low` + "\n" +
		"gpubw: the output files are up to date again\n"
	if log.String() != want {
		t.Errorf("got\n%swant\n%s", &log, want)
	}
}

func TestWatchShowsTimeLeftAndFindingsOnATerminal(t *testing.T) {
	var screen strings.Builder
	w := newSoakWatch(&screen, 2*time.Hour, func(*report.Report) error { return nil })
	w.bar.width = 100
	w.update(progressWith(slowGPU))
	const want = "\r[=====               ] 1h30m left, 1 failure: " + `slow at a\x1b/gpu3` + eraseToLineEnd
	if !strings.HasSuffix(screen.String(), want) {
		t.Errorf("got %q, want it to end in %q", &screen, want)
	}
}
