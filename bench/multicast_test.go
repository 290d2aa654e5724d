package bench_test

import (
	"strings"
	"testing"

	"gpubw/bench/report"
)

func broadcasts(r *report.Report) []report.Cell {
	for _, test := range r.Tests {
		if test.Name == "one_to_all_broadcast_sm" {
			return test.Cells
		}
	}
	return nil
}

func TestCheckVerifiesOneBroadcastOnEachNodeThatHasMulticast(t *testing.T) {
	for machine, want := range map[string]int{"hgx-h100": 1, "gb200:3": 3, "h100": 0, "pcie-4gpu": 0, "h100-nvl": 0} {
		r := check(t, simulated(machine))
		verified := 0
		for _, c := range broadcasts(r) {
			if c.Verified {
				verified++
			}
		}
		if verified != want || r.Verdict != report.VerdictOK {
			t.Errorf("%s: %d verified broadcasts, want %d; verdict %s (%s)", machine, verified, want, r.Verdict, findings(r))
		}
	}
}

func TestBrokenMulticastFailsItsNode(t *testing.T) {
	for _, machine := range []string{"hgx-h100:3", "gb200:3"} {
		r := check(t, simulated(machine, "multicast-broken:node=1"))
		if findings(r) != fail(report.CodeFabric, "sim1") || !strings.Contains(r.Findings[0].Message, "multicast") {
			t.Errorf("%s: %+v", machine, r.Findings)
		}
		for i, want := range []report.Verdict{report.VerdictOK, report.VerdictFail, report.VerdictOK} {
			if r.Nodes[i].Verdict != want {
				t.Errorf("%s: node %d is %s", machine, i, r.Nodes[i].Verdict)
			}
		}
	}
}

func TestABroadcastNeedsOnlyItsOwnGPUs(t *testing.T) {
	o := simulated("gb200:2", "hang:node=1,gpu=3", "hang:node=0,gpu=3")
	o.Devices = []string{"0-2"}
	r := check(t, o)
	if r.Verdict != report.VerdictOK || len(broadcasts(r)) != 2 {
		t.Errorf("%s: %s", r.Verdict, findings(r))
	}
}
