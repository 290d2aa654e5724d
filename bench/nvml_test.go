package bench_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench/internal/verdict"
	"gpubw/bench/report"
)

// underLoad is what a run has learnt about a GPU by looking at it while it worked.
type underLoad struct {
	PCIe   *report.PCIe
	Clocks *report.Clocks
}

func seenUnderLoad(r *report.Report) []underLoad {
	var all []underLoad
	for _, g := range r.Nodes[0].GPUs {
		if g.PCIe != nil {
			for i := range g.PCIe.Hops {
				g.PCIe.Hops[i].Errors = nil // they hold the run's duration
			}
		}
		all = append(all, underLoad{PCIe: g.PCIe, Clocks: g.Clocks})
	}
	return all
}

func TestASlowNVMLChangesNoVerdict(t *testing.T) {
	for _, machine := range []string{"h100", "hgx-h100", "pcie-4gpu", "gb200"} {
		faults := []string{"sleepy-link", "slow:factor=0.7", "power-brake", "throttle", "confidential"}
		if machine != "gb200" {
			faults = append(faults, "pcie-width", "pcie-gen")
		}
		for _, fault := range faults {
			prompt := check(t, simulated(machine, fault))
			for _, delay := range []string{"10ms", "60ms", "3s"} {
				slow := check(t, simulated(machine, fault, "slow-nvml:delay="+delay))
				if findings(slow) != findings(prompt) || slow.Verdict != prompt.Verdict {
					t.Errorf("%s with %s, NVML taking %s: %s (%s), want %s (%s)",
						machine, fault, delay, slow.Verdict, findings(slow), prompt.Verdict, findings(prompt))
				}
				diff := cmp.Diff(seenUnderLoad(prompt), seenUnderLoad(slow))
				if diff != "" {
					t.Errorf("%s with %s, NVML taking %s:\n%s", machine, fault, delay, diff)
				}
			}
		}
	}
}

func TestTheLinkIsReadUnderLoadWhateverTheBurst(t *testing.T) {
	for _, c := range []struct{ fault, size, tests string }{
		{fault: "sleepy-link", size: "4KiB", tests: "0"},
		{fault: "sleepy-link", tests: "host_to_all_bidirectional_memcpy_ce"},
		{fault: "blocking-launch", tests: "16"},
		{fault: "lazy-submit", tests: "1"},
		{fault: "confidential", tests: "0"},
	} {
		o := simulated("hgx-h100", c.fault)
		o.Size = c.size
		prompt := run(t, o, c.tests)
		o.Faults = append(o.Faults, "slow-nvml")
		slow := run(t, o, c.tests)
		sameReadings(t, slow, prompt)
		for _, g := range slow.Nodes[0].GPUs {
			if !g.PCIe.UnderLoad || g.PCIe.Gen != 5 || g.Clocks == nil {
				t.Errorf("%+v: gpu%d has %+v and clocks %+v", c, g.Index, g.PCIe, g.Clocks)
			}
		}
	}
}

func TestAHungNVMLLeavesItsNodeInconclusive(t *testing.T) {
	o := simulated("hgx-h100:2", "hung-nvml:node=1")
	for command, r := range map[string]*report.Report{
		"check":       check(t, o),
		"run":         run(t, o, "0,1"),
		"soak":        soak(t, o, 2*time.Minute),
		"saved check": judgedAgain(t, check(t, o)),
	} {
		if findings(r) != warn(report.CodeNVMLHung, "sim1") || !strings.Contains(r.Findings[0].Advice, "dmesg") {
			t.Errorf("%s: %+v", command, r.Findings)
		}
		verdicts := []report.Verdict{r.Verdict, r.Nodes[0].Verdict, r.Nodes[1].Verdict}
		if !slices.Equal(verdicts, []report.Verdict{report.VerdictUnknown, report.VerdictOK, report.VerdictUnknown}) {
			t.Errorf("%s: the job and its nodes are %v", command, verdicts)
		}
	}
}

func judgedAgain(t *testing.T, r *report.Report) *report.Report {
	saved := reparse(t, r)
	verdict.Judge(saved)
	return saved
}

func TestAHungNVMLCostsOneDeadlineAndHidesNoSlowGPU(t *testing.T) {
	healthy := check(t, simulated("hgx-h100"))
	r := check(t, simulated("hgx-h100", "hung-nvml", "slow:gpu=3,factor=0.7"))
	if findings(r) != together(fail(report.CodeSlow, "sim0/gpu3"), warn(report.CodeNVMLHung, "sim0")) {
		t.Errorf("%+v", r.Findings)
	}
	if r.DurationS > healthy.DurationS+35 {
		t.Errorf("it took %g simulated seconds", r.DurationS)
	}
}
