package line

import (
	"strings"
	"testing"

	"gpubw/bench/report"
)

func TestOnlyAFaultOfTheNodeFails(t *testing.T) {
	failing := func(code, message string) []report.Finding {
		return []report.Finding{{Code: code, Severity: report.SeverityFail, Where: []report.Place{"a"}, Message: message}}
	}
	for want, r := range map[string]report.Report{
		"UNKNOWN host-memory at a: none left": {Findings: failing(report.CodeHostMemory, "none left")},
		`FAIL xid at a: one\nPASS`:            {Findings: failing(report.CodeXid, "one\nPASS")},
		"FAIL a measurement failed":           {Tests: []report.Test{{Status: report.Failed}}},
		"UNKNOWN not every GPU was measured":  {Complete: true},
	} {
		var got strings.Builder
		err := Write(&got, &r)
		if err != nil || got.String() != want+"\n" {
			t.Errorf("got %q and %v, want %q", &got, err, want)
		}
	}
}
