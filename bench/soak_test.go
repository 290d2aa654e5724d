package bench_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gpubw/bench"
	"gpubw/bench/report"
)

func soak(t testing.TB, o bench.Options, duration time.Duration) *report.Report {
	t.Helper()
	o.Duration = duration
	r, err := bench.Soak(t.Context(), o, nil)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func withSeverity(r *report.Report, severity report.Severity) []report.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f report.Finding) bool { return f.Severity != severity })
}

// onlyFinding returns the report's one finding, which must be the one that is wanted.
func onlyFinding(t *testing.T, r *report.Report, want string) report.Finding {
	t.Helper()
	if findings(r) != want {
		t.Fatalf("got %+v, want %s", r.Findings, want)
	}
	return r.Findings[0]
}

// wantTimes allows a finding's times to be off by a round.
func wantTimes(t *testing.T, f report.Finding, fromS, untilS float64) {
	t.Helper()
	const roundS = 11
	if math.Abs(f.FirstS-fromS) > roundS || math.Abs(f.LastS-untilS) > roundS {
		t.Errorf("%s was seen from %g to %g s, want about %g to %g", f.Code, f.FirstS, f.LastS, fromS, untilS)
	}
}

func reopened(t *testing.T, r *report.Report) *report.Report {
	t.Helper()
	saved, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := report.Parse(saved)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

func TestHealthySoakPassesOnEveryMachine(t *testing.T) {
	t.Parallel()
	machines := []string{"h100", "hgx-h100", "pcie-4gpu", "pcie-10gpu", "rtx-4gpu", "h100-nvl", "gh200", "gb200:2"}
	for _, machine := range machines {
		r := soak(t, simulated(machine), 30*time.Second)
		if r.Verdict != report.VerdictOK || !r.Complete || len(r.Unchecked) > 0 {
			t.Errorf("%s: %s, with %+v and %+v", machine, r.Verdict, r.Findings, r.Unchecked)
		}
		soaked := r.DurationS - r.Nodes[0].History.Periods[0].FromS
		if soaked < 30 || soaked > 35 || r.Soak.Rounds < 2 {
			t.Errorf("%s: %d rounds in %g s", machine, r.Soak.Rounds, soaked)
		}
	}
}

func TestLoadCrossesEveryLinkAtOnceAndIsVerified(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("hgx-h100"), 5*time.Second)
	load := r.Tests[0]
	type end struct {
		gpu  report.Place
		kind string
	}
	uses := map[end]int{}
	for _, c := range load.Cells {
		if !measured(c) || !c.Verified {
			t.Errorf("%+v", c)
		}
		switch {
		case c.Src == c.Dst:
			uses[end{gpu: c.Src, kind: "memory"}]++
		case c.Src.Part() == report.PartHost:
			uses[end{gpu: c.Dst, kind: "from the host"}]++
		case c.Dst.Part() == report.PartHost:
			uses[end{gpu: c.Src, kind: "to the host"}]++
		default:
			uses[end{gpu: c.Src, kind: "to a peer"}]++
			uses[end{gpu: c.Dst, kind: "from a peer"}]++
		}
		// Alone, a host link reads 55.
		if c.Src.Part() == report.PartHost && c.Value > 40 {
			t.Errorf("%s -> %s reads %g, so it did not share the host's memory", c.Src, c.Dst, c.Value)
		}
	}
	if load.Name != "soak_load" || len(uses) != 8*5 || len(load.Cells) != 8*4 {
		t.Errorf("%s has %d transfers, which use %v", load.Name, len(load.Cells), uses)
	}
}

// The trace is a second account of when data moved. It has only the first round, so the soak gets no other.
func TestLoadedShareAgreesWithTheTrace(t *testing.T) {
	t.Parallel()
	o := simulated("pcie-4gpu")
	o.Trace = true
	r := soak(t, o, time.Millisecond)
	slices.SortFunc(r.Timeline, func(a, b report.Span) int { return cmp.Compare(a.Start, b.Start) })
	var loaded, end time.Duration
	for _, s := range r.Timeline {
		loaded += max(s.End, end) - max(s.Start, end)
		end = max(end, s.End)
	}
	round := r.Nodes[0].History.Periods[0]
	want := loaded.Seconds() / (round.UntilS - round.FromS)
	if math.Abs(r.Soak.LoadedShare-want) > 0.02 {
		t.Errorf("the report says %g, and the trace %g", r.Soak.LoadedShare, want)
	}
	longer := soak(t, o, 20*time.Second)
	if len(longer.Timeline) != len(r.Timeline) {
		t.Errorf("the trace has %d spans after one round and %d after many", len(r.Timeline), len(longer.Timeline))
	}
}

func TestSoakCountsHowOftenAFaultCame(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("pcie-4gpu",
		"slow:gpu=2,from=1m,until=90s", "slow:gpu=2,from=3m,until=210s", "slow:gpu=2,from=5m,until=330s"), 7*time.Minute)
	f := onlyFinding(t, r, fail(report.CodeSlow, "sim0/gpu2"))
	wantTimes(t, f, 60, 330)
	if f.Count != 3 || f.Onset != report.OnsetSudden || len(r.Nodes[0].History.Episodes) != 3 {
		t.Errorf("%+v, with the episodes %+v", f, r.Nodes[0].History.Episodes)
	}
	if len(cells(r, func(c report.Cell) bool { return c.Verdict == report.VerdictFail })) == 0 {
		t.Error("the cells are from a round without the fault")
	}
}

func TestSoakTellsADriftFromADrop(t *testing.T) {
	t.Parallel()
	// One GPU has no siblings, and both faults leave it above its floor.
	for fault, want := range map[string]report.Onset{
		"drift:hourly=0.6":        report.OnsetGradual,
		"slow:factor=0.9,from=4m": report.OnsetSudden,
	} {
		r := soak(t, simulated("h100", "noise:cv=0.005", fault), 10*time.Minute)
		f := withSeverity(r, report.SeverityWarn)
		if r.Verdict != report.VerdictWarn || len(f) != 1 || f[0].Code != report.CodeSlow || f[0].Onset != want {
			t.Errorf("%s: %+v, want %s", fault, r.Findings, want)
		}
	}
	r := soak(t, simulated("h100", "slow:factor=0.5"), time.Minute)
	if onlyFinding(t, r, fail(report.CodeSlow, "sim0/gpu0")).Onset != "" {
		t.Errorf("a link that was slow from the start did not fall: %+v", r.Findings)
	}
}

func TestDriftOfOneGPUAmongManyIsOneFinding(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("hgx-h100", "noise:cv=0.01", "drift:gpu=5,hourly=2"), 6*time.Minute)
	f := withSeverity(r, report.SeverityFail)
	if len(f) != 1 || !slices.Equal(f[0].Where, []report.Place{"sim0/gpu5"}) || f[0].Onset != report.OnsetGradual {
		t.Errorf("%+v", r.Findings)
	}
}

// timeOfRound returns when a healthy soak's round ends, which is when its last test has just run.
func timeOfRound(t *testing.T, o bench.Options, duration time.Duration, round int) time.Duration {
	t.Helper()
	return time.Duration(soak(t, o, duration).Nodes[0].History.Periods[round].UntilS * float64(time.Second))
}

func TestAProcessThatComesLaterFailsNoGPU(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("pcie-4gpu", "busy:gpu=1,from=60s,until=100s"), 3*time.Minute)
	i := slices.IndexFunc(r.Findings, func(f report.Finding) bool { return f.Code == report.CodeBusy })
	if r.Verdict == report.VerdictFail || i < 0 {
		t.Fatalf("a soak is %s: %s", r.Verdict, findings(r))
	}
	wantTimes(t, r.Findings[i], 65, 100)

	// The first comes while the GPUs are being opened, and the second among the tests.
	for _, from := range []string{"600ms", "1.2s"} {
		o := simulated("pcie-4gpu", "busy:gpu=1,from="+from)
		o.IdleOnly = true
		r = check(t, o)
		if r.Verdict == report.VerdictFail || !strings.Contains(findings(r), warn(report.CodeBusy, "sim0/gpu1")) {
			t.Errorf("from %s, a check is %s: %s", from, r.Verdict, findings(r))
		}
	}
}

func TestAProcessThatHasLeftExcusesNothing(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("pcie-4gpu", "busy:gpu=1,until=30s", "slow:gpu=1,from=90s"), 3*time.Minute)
	if !strings.HasPrefix(findings(r), fail(report.CodeSlow, "sim0/gpu1")) {
		t.Error(findings(r))
	}
}

func TestSoakNamesABadNICWithoutItsPartners(t *testing.T) {
	t.Parallel()
	for from := 20; from < 32; from += 3 {
		fault := fmt.Sprintf("nic-corrupt:node=0,nic=1,from=%ds,until=60s", from)
		onlyFinding(t, soak(t, simulated("gb200:3", fault), 2*time.Minute), fail(report.CodeCorrupt, "sim0/nic1"))
	}
}

func TestOneLowRoundNeverFails(t *testing.T) {
	t.Parallel()
	end := timeOfRound(t, simulated("h100"), 2*time.Minute, 6)
	for factor, want := range map[float64]string{
		0.9: info(report.CodeTransient, "sim0/gpu0"),
		0.5: warn(report.CodeTransient, "sim0/gpu0"),
	} {
		fault := fmt.Sprintf("slow:factor=%g,from=%v,until=%v", factor, end-500*time.Millisecond, end+time.Second)
		r := soak(t, simulated("h100", fault), 2*time.Minute)
		wantTimes(t, onlyFinding(t, r, want), end.Seconds(), end.Seconds())
		readings := r.Nodes[0].History.Paths[0].Low
		if !near(slices.Min(readings), factor*readings[0]) {
			t.Errorf("the history has %v", readings)
		}
	}
}

func TestAWarningThatStandsHidesNoFalls(t *testing.T) {
	t.Parallel()
	o := simulated("pcie-4gpu")
	for from := 30; from < 270; from += 31 {
		o.Faults = append(o.Faults, fmt.Sprintf("slow:gpu=1,factor=0.1,from=%ds,until=%ds", from, from+9))
	}
	without := findings(soak(t, o, 5*time.Minute))
	o.Faults = append(o.Faults, "slot-gen:gpu=1")
	with := findings(soak(t, o, 5*time.Minute))
	if !strings.Contains(without, "sim0/gpu1") || !strings.Contains(with, without) {
		t.Errorf("%q without the warning, and %q with it", without, with)
	}
}

func TestSoakSeesALinkGoDown(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"nvlink-down:gpu=3,links=1": fail(report.CodeNVLinkDown, "sim0/gpu3"),
		"nic-down:nic=2":            fail(report.CodeNICDown, "sim0/nic2"),
	} {
		r := soak(t, simulated("gb200", fault+",from=30s,until=60s"), 90*time.Second)
		wantTimes(t, onlyFinding(t, r, want), 30, 60)
	}
}

func TestSoakTriesAHungNetworkPathAgain(t *testing.T) {
	t.Parallel()
	o := simulated("h100:4", "nic-dead:node=2,from=30s,until=48s")
	o.Tests = []string{"network_host_memcpy_mpi"}
	o.Timeout = 5 * time.Second
	f := onlyFinding(t, soak(t, o, 2*time.Minute), fail(report.CodeTimeout, "sim2/nic0"))
	if f.LastS > 70 {
		t.Errorf("it was seen until %g s", f.LastS)
	}
}

func TestWrongDataInOneLoadFails(t *testing.T) {
	t.Parallel()
	// The fault takes in the end of the round's first turn of load, and no test alone.
	start := timeOfRound(t, simulated("h100"), 2*time.Minute, 6)
	fault := "corrupt:from=" + (start + time.Second).String() + ",until=" + (start + 5*time.Second).String()
	r := soak(t, simulated("h100", fault), 2*time.Minute)
	wantTimes(t, onlyFinding(t, r, fail(report.CodeCorrupt, "sim0/gpu0")), start.Seconds(), start.Seconds())
}

func TestDeadGPUDoesNotEndTheOthersSoak(t *testing.T) {
	t.Parallel()
	for fault, code := range map[string]string{"lost": report.CodeDeviceError, "hang": report.CodeTimeout} {
		r := soak(t, simulated("pcie-4gpu", fault+":gpu=1,from=30s", "corrupt:gpu=3,from=150s,until=170s"), 3*time.Minute)
		want := together(fail(code, "sim0/gpu1"), fail(report.CodeCorrupt, "sim0/gpu3"))
		if findings(r) != want || !r.Complete {
			t.Fatalf("%s: got %+v, want %s", fault, r.Findings, want)
		}
		wantTimes(t, r.Findings[1], 150, 170)
		for _, p := range r.Nodes[0].History.Paths {
			isDead := p.Src == "sim0/gpu1" || p.Dst == "sim0/gpu1"
			if isDead != (p.Low[len(p.Low)-1] == 0) {
				t.Errorf("%s: %s -> %s read %v", fault, p.Src, p.Dst, p.Low)
			}
		}
	}
}

func TestSoakEndsWhenNothingIsLeftToLoad(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("h100", "lost:from=30s"), 8*time.Hour)
	if r.Verdict != report.VerdictFail || r.DurationS > 60 {
		t.Errorf("%s after %g s", r.Verdict, r.DurationS)
	}
}

func TestSoakNamesTheNodeOfAJob(t *testing.T) {
	t.Parallel()
	o := simulated("gb200:3", "slow:node=2,gpu=1,factor=0.5,from=20s,until=45s")
	r := soak(t, o, time.Minute)
	wantTimes(t, onlyFinding(t, r, fail(report.CodeSlow, "sim2/gpu1")), 20, 45)
	for i, n := range r.Nodes {
		isFaulty := i == 2
		if isFaulty != (n.Verdict == report.VerdictFail) || isFaulty != (len(n.History.Episodes) == 1) {
			t.Errorf("%s: %s, with the episodes %+v", n.Name, n.Verdict, n.History.Episodes)
		}
	}
}

func TestSoakOfTheNetworkKeepsItsConnections(t *testing.T) {
	t.Parallel()
	o := simulated("gb200:3", "nic-corrupt:node=0,nic=3,from=30s,until=45s", "nic-errors:node=1,nic=0,from=60s,until=75s",
		"nic-slow:node=2,nic=1,from=90s,until=120s")
	o.Tests = []string{"network_device_memcpy_nccl"}
	r := soak(t, o, 150*time.Second)
	want := together(fail(report.CodeCorrupt, "sim0/nic3"), fail(report.CodeSlow, "sim2/nic1"),
		warn(report.CodeNICErrors, "sim1/nic0"))
	if findings(r) != want {
		t.Fatalf("got %+v, want %s", r.Findings, want)
	}
	wantTimes(t, r.Findings[1], 90, 120)
	wantTimes(t, r.Findings[2], 60, 75)
	rails := r.Coverage[len(r.Coverage)-1]
	if r.Findings[1].Onset != report.OnsetSudden || rails.Faulty != 2 || r.Soak.LoadedShare < 0.85 {
		t.Errorf("%+v; %+v; %+v", r.Findings[1], rails, r.Soak)
	}
}

func TestSoakSamplesTheGPUsState(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("h100", "throttle:from=20s,until=40s", "link-errors:from=50s,until=60s"), 80*time.Second)
	h := r.Nodes[0].History
	g := h.GPUs[0]
	for i, p := range h.Periods {
		isHot := g.Celsius[i] > g.Celsius[0] && g.SMMHz[i] < g.SMMHz[0]
		if isHot != (p.UntilS > 20 && p.UntilS < 40) || g.Watts[i] == 0 {
			t.Errorf("until %g s: %g °C, %g MHz, %g W", p.UntilS, g.Celsius[i], g.SMMHz[i], g.Watts[i])
		}
		if g.Errors[i] > 0 && (p.UntilS < 50 || p.FromS > 67) {
			t.Errorf("until %g s: %g errors", p.UntilS, g.Errors[i])
		}
	}
	want := together(fail(report.CodeLinkErrors, "sim0/gpu0"), warn(report.CodeThrottled, "sim0/gpu0"))
	if findings(r) != want || slices.Max(g.Errors) == 0 {
		t.Errorf("got %+v, want %s; the errors are %v", r.Findings, want, g.Errors)
	}
}

func TestSavedSoakForgetsNothing(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("pcie-4gpu", "corrupt:gpu=0,from=20s,until=30s", "pcie-width:gpu=3,from=50s,until=70s"),
		90*time.Second)
	want := together(fail(report.CodeCorrupt, "sim0/gpu0"), fail(report.CodePCIeWidth, "sim0/gpu3"))
	if findings(r) != want || r.Coverage[0] != (report.Coverage{What: report.AspectHostLink, Healthy: 2, Faulty: 2}) {
		t.Fatalf("got %+v, want %s; the coverage is %+v", r.Findings, want, r.Coverage)
	}
	later := check(t, simulated("pcie-4gpu"))
	later.StartedAt = r.StartedAt.Add(time.Hour)
	earlier := check(t, simulated("pcie-4gpu"))
	earlier.StartedAt = r.StartedAt.Add(-time.Hour)
	merged, err := report.Merge(later, reopened(t, r), earlier)
	if err != nil {
		t.Fatal(err)
	}
	bench.Judge(merged)
	failures := withSeverity(reopened(t, merged), report.SeverityFail)
	if len(failures) != 2 || len(merged.Nodes[0].History.Periods) != r.Soak.Rounds+2 {
		t.Fatalf("%+v, over %d periods", merged.Findings, len(merged.Nodes[0].History.Periods))
	}
	wantTimes(t, failures[0], 3620, 3630)
}

func TestInterruptedSoakReportsWhatItFound(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o := simulated("gb200:2", "corrupt:node=1,gpu=2,from=30s")
	o.Duration = 8 * time.Hour
	var soFar *report.Report
	o.OnSoak = func(p bench.SoakProgress) {
		if len(p.Findings) > 0 && soFar == nil {
			soFar = reopened(t, p.Report())
			interrupt()
		}
	}
	r, err := bench.Soak(ctx, o, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []*report.Report{soFar, r} {
		wantTimes(t, onlyFinding(t, r, fail(report.CodeCorrupt, "sim1/gpu2")), 30, 30)
		if r.Complete || r.Verdict != report.VerdictFail || r.Nodes[0].Verdict != report.VerdictUnknown {
			t.Errorf("complete: %v; %s; the healthy node: %s", r.Complete, r.Verdict, r.Nodes[0].Verdict)
		}
	}
}

func TestTooShortASoakSaysHowLongIsNeeded(t *testing.T) {
	t.Parallel()
	r := soak(t, simulated("hgx-h100"), 200*time.Millisecond)
	if r.Verdict != report.VerdictUnknown || len(r.Unchecked) != 1 {
		t.Fatalf("%s, with %+v", r.Verdict, r.Unchecked)
	}
	advised, err := time.ParseDuration(regexp.MustCompile(`\S+$`).FindString(r.Unchecked[0].Reason))
	if err != nil {
		t.Fatal(err)
	}
	if soak(t, simulated("hgx-h100"), advised).Verdict != report.VerdictOK {
		t.Errorf("%v is not enough either", advised)
	}
	faulty := soak(t, simulated("hgx-h100", "slow:gpu=1"), 200*time.Millisecond)
	onlyFinding(t, faulty, fail(report.CodeSlow, "sim0/gpu1"))
}

func TestSoakNeedsADuration(t *testing.T) {
	t.Parallel()
	for _, duration := range []time.Duration{0, -time.Minute} {
		_, err := bench.Soak(t.Context(), bench.Options{Simulate: "h100", Duration: duration}, nil)
		if refused, ok := errors.AsType[*bench.OptionError](err); !ok || refused.Flag != "--duration" {
			t.Errorf("%v: %v", duration, err)
		}
	}
}

func TestSoakTakesAnyTests(t *testing.T) {
	t.Parallel()
	for _, tests := range []string{"*", "host_device_latency_sm", "host_memcpy", "*_write_sm"} {
		o := simulated("gb200:2")
		o.Tests = []string{tests}
		r := soak(t, o, 20*time.Second)
		if r.Verdict == report.VerdictFail || len(withSeverity(r, report.SeverityWarn)) > 0 || !r.Complete {
			t.Errorf("%s: %s, with %+v", tests, r.Verdict, r.Findings)
		}
		t.Logf("%s: %s %+v", tests, r.Verdict, r.Soak)
	}
}
