package bench_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"gpubw/bench/report"
)

// The rules were written against the seeds below 2,000, so the benchmarks start above them.
var firstSeed = flag.Uint64("first-seed", 1_000_000, "the first seed of the campaigns' benchmarks")

// A score counts the trials of a campaign.
type score struct {
	trials, right int
	// falsePasses passed with a fault that must fail, and healthyNamed blamed a part that has no fault.
	falsePasses, healthyNamed int
	// unseen passed with a fault that the hardware gives no certain evidence of.
	unseen int
}

// blames returns the failures that a report gives, and the parts that a finding of a fault names at all.
func (t *trial) blames(o trialResult) (failures map[blame]bool, named []part) {
	// Without NVML nothing shows a cloud machine's narrow hops, so all its host links are low for their model.
	warnsAnyway := t.noNVML && t.machine.guest
	failures = map[blame]bool{}
	for _, f := range o.Findings {
		for _, g := range t.gpus() {
			ofNode := slices.Contains(nodeCodes, f.Code)
			measured := t.isOpen(g) || slices.Contains(f.Where, o.placeOf[g])
			if !o.names(f.Where, g) || !ofNode && !measured {
				continue
			}
			if ofNode {
				g.gpu = wholeNode
			}
			if f.Severity == report.SeverityFail {
				failures[blame{code: f.Code, at: g}] = true
			}
			if f.Severity == report.SeverityFail || f.Code == report.CodeSlow && !warnsAnyway {
				named = append(named, g)
			}
		}
	}
	return failures, named
}

// isHealthy reports whether no fault lies on a part.
func (t *trial) isHealthy(p part) bool {
	if p.gpu == wholeNode && t.isSplitEvenly() {
		return false
	}
	return !slices.ContainsFunc(t.faults, func(f injection) bool {
		return p.gpu == wholeNode && f.at.node == p.node || t.liesOn(f, p)
	})
}

// add runs a trial, and logs what check got wrong.
func (s *score) add(tb testing.TB, t *trial) {
	o := t.check(tb)
	e := t.expect()
	failures, named := t.blames(o)
	passed := passes(o.Report)

	var wrong []string
	for b := range e.must {
		if !failures[b] {
			wrong = append(wrong, fmt.Sprint("missed ", b))
		}
	}
	for b := range failures {
		if !e.may[b] {
			wrong = append(wrong, fmt.Sprint("invented ", b))
		}
	}
	readsLowWhileBusy := func(g part) bool { return !t.noNVML && t.works(g) && t.has(g, "busy") }
	if passed && (len(e.must) > 0 || t.count(anyNode, readsLowWhileBusy) > 0) {
		s.falsePasses++
		wrong = append(wrong, "a false pass")
	}
	if slices.ContainsFunc(named, t.isHealthy) {
		s.healthyNamed++
		wrong = append(wrong, "a healthy part is named")
	}
	if passed && slices.ContainsFunc(t.faults, func(f injection) bool { return failureCodes[f.name] != "" }) {
		s.unseen++
	}
	s.trials++
	if len(wrong) == 0 {
		s.right++
		return
	}
	slices.Sort(wrong)
	tb.Logf("%s\n\t%v\n\t%s", t, wrong, findings(o.Report))
}

func faultyCampaign(tb testing.TB, first, trials uint64) score {
	var s score
	for seed := first; seed < first+trials; seed++ {
		s.add(tb, faultyTrial(seed))
	}
	return s
}

// healthyCampaign counts the runs of a healthy machine that do not pass.
func healthyCampaign(tb testing.TB, machine trialMachine, first, trials uint64) int {
	failed := 0
	for seed := first; seed < first+trials; seed++ {
		t := healthyTrial(machine, seed)
		o := t.check(tb)
		// Without NVML nothing shows a cloud machine's narrow hops, and it reads under a quarter of its model's rate.
		isLeftOpen := o.Verdict == report.VerdictUnknown && t.noNVML && machine.guest
		if !passes(o.Report) && !isLeftOpen {
			failed++
			tb.Logf("%s: %s with %s", t, o.Verdict, findings(o.Report))
		}
	}
	return failed
}

func TestSmallCampaign(t *testing.T) {
	s := faultyCampaign(t, 0, 150)
	if s.falsePasses > 0 || s.healthyNamed > 0 || s.right < s.trials*99/100 {
		t.Errorf("%+v", s)
	}
	for _, machine := range trialMachines {
		if healthyCampaign(t, machine, 45, 5) > 0 {
			t.Errorf("a healthy %s does not pass", machine.name)
		}
	}
}

var campaignTrials = flag.Uint64("trials", 5000, "the number of trials in BenchmarkCampaign/faulty")

func BenchmarkCampaign(b *testing.B) {
	b.Run("faulty", func(b *testing.B) {
		for b.Loop() {
			s := faultyCampaign(b, *firstSeed, *campaignTrials)
			b.ReportMetric(100*float64(s.right)/float64(s.trials), "%right")
			b.ReportMetric(float64(s.falsePasses), "false-passes")
			b.ReportMetric(float64(s.healthyNamed), "healthy-named")
			b.ReportMetric(float64(s.unseen), "unseen")
		}
	})
	for _, machine := range trialMachines {
		b.Run("healthy/"+machine.name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(healthyCampaign(b, machine, *firstSeed, 1000)), "failed")
			}
		})
	}
}
