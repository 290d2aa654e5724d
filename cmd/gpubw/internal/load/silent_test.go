package load

import (
	"strings"
	"testing"

	"gpubw/bench"
	"gpubw/bench/report"
)

func TestAHostWithoutResultsIsNamed(t *testing.T) {
	one := saved(t, simulate(t, bench.Options{Simulate: "h100", Tests: []string{"0"}}))
	answer := func(label, hostname string) string {
		return fixed(label + ": ")(strings.ReplaceAll(one, "sim0", hostname))
	}
	two := answer("n1", "n1") + answer("n2", "n2")
	const noRoute = "n3: ssh: connect to host n3 port 22: No route to host\n"
	const exited = "pdsh@login: n3: ssh exited with exit code 255\n"
	for name, c := range map[string]struct{ content, silent, quote string }{
		"no route":                   {content: noRoute + exited + two, silent: "n3", quote: "No route to host"},
		"no command":                 {content: two + "n3: sh: gpubw: command not found\n", silent: "n3", quote: "not found"},
		"only pdsh's line":           {content: two + "pdsh@login: n3: command timeout\n", silent: "n3", quote: "timeout"},
		"only clush's line":          {content: two + "clush: n3: exited with exit code 255\n", silent: "n3", quote: "255"},
		"full hostnames":             {content: answer("n1", "n1.lab") + noRoute, silent: "n3.lab", quote: "No route"},
		"a host's other line":        {content: "n1: Welcome\n" + two + "pdsh@login: n2: ssh exited with exit code 1\n"},
		"a host in another's report": {content: answer("n1", "n2") + "pdsh@login: n2: ssh exited with exit code 1\n"},
		"a warning":                  {content: "Warning: Permanently added 'n1'\n" + two},
		"the ranks of a job":         {content: answer("0", "n1") + "1: UCX WARN slow\n"},
	} {
		r := mustRead(t, c.content)
		bench.Judge(r)
		var silent, reason string
		for _, n := range r.Nodes {
			if n.Verdict == report.VerdictUnknown {
				silent += n.Name
				reason = n.Problem.Reason
			}
		}
		if silent != c.silent || !strings.Contains(reason, c.quote) || (r.Verdict == report.VerdictOK) != (silent == "") {
			t.Errorf("%s: %s, and %q is silent: %s", name, r.Verdict, silent, reason)
		}
		r.Options.Nodes = 3
		bench.Judge(r)
		if r.Findings[0].Code != report.CodeMissingNode || r.Verdict != report.VerdictFail {
			t.Errorf("%s: with three nodes asked for, it has %+v", name, r.Findings)
		}
	}
}

func TestMergedSingleNodesLeaveTheNetworkUnchecked(t *testing.T) {
	one := saved(t, simulate(t, bench.Options{Simulate: "h100"}))
	r := mustRead(t, one+strings.ReplaceAll(one, "sim0", "sim1"))
	bench.Judge(r)
	if len(r.Unchecked) == 0 || r.Unchecked[0].What != report.AspectNetwork || r.Verdict != report.VerdictOK {
		t.Errorf("%s, with %+v", r.Verdict, r.Unchecked)
	}
}
