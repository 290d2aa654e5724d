package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpubw/bench/report"
)

// The cases have the shape of public logs and bug reports, with invented figures.
func TestCases(t *testing.T) {
	for file, c := range map[string]struct {
		code int
		// want is all the findings, and says is in the first one's message or advice.
		want, says string
		// No path of the kind noneHealthy may be shown healthy.
		noneHealthy report.Aspect
	}{
		"staged-rate.txt":       {},
		"staged-latency.txt":    {},
		"sm-copy.txt":           {},
		"stray-access-line.txt": {},
		"nvlink-unused.txt": {
			code: exitFault, want: "fail slow [unknown]", says: "NVLink is not in use", noneHealthy: report.AspectPeerLink,
		},
		"above-link.json": {want: "warn above-ceiling [node-a]", noneHealthy: report.AspectPeerLink},
		"one-way-slow.txt": {
			want:        "warn slow [unknown/gpu1 unknown/gpu0]; warn peer-slower [unknown]",
			says:        "carry 26.3, so it is 63% short",
			noneHealthy: report.AspectPeerLink,
		},
		"known-link-slow.txt": {
			want: "warn slow [unknown]", says: "an RTX 4090 should read", noneHealthy: report.AspectPeerLink,
		},
		"gpu-net-slow-host-fine.json": {
			want: "warn slow [sim0 sim1]", says: "only GPU memory is affected. turn ACS off", noneHealthy: report.AspectRail,
		},
		"gpu-net-dead-host-fine.json": {
			code: exitFault, want: "fail timeout [sim0 sim1]", says: "only GPU memory is affected. turn ACS off",
		},
		"shared-nic.json":        {want: "warn nic-shared [sim0/nic0 sim1/nic0]", says: "NCCL_IB_HCA"},
		"nic-rate-one-node.json": {want: "warn nic-rate [sim0/nic1]", says: "100 Gbit/s"},
	} {
		got := runInProcess(t, "report", "--check", "-j", "testdata/cases/"+file)
		r, err := report.Parse([]byte(got.stdout))
		if err != nil {
			t.Fatalf("%s: %v\n%s", file, err, got.stderr)
		}
		var findings, words []string
		for _, f := range r.Findings {
			findings = append(findings, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Where))
			words = append(words, f.Message+". "+f.Advice)
		}
		if got.code != c.code || strings.Join(findings, "; ") != c.want || !strings.Contains(fmt.Sprint(words), c.says) {
			t.Errorf("%s: exit %d with %+v", file, got.code, r.Findings)
		}
		if slices.ContainsFunc(r.Coverage, func(v report.Coverage) bool { return v.What == c.noneHealthy && v.Healthy > 0 }) {
			t.Errorf("%s: %+v", file, r.Coverage)
		}
	}
}
