package bench_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"gpubw/bench"
	"gpubw/bench/report"
)

func TestMultinodeTestsRunInEveryRack(t *testing.T) {
	r := run(t, simulated("gb200:3+2+1"), "multinode_*")
	if len(r.Racks) != 3 || r.Racks[1].GPUs != 8 || !slices.Equal(r.Racks[1].Nodes, []string{"sim3", "sim4"}) {
		t.Fatalf("%+v", r.Racks)
	}
	for _, c := range cells(r, func(c report.Cell) bool { return !measured(c) }) {
		t.Fatalf("%+v", c)
	}
	for _, rack := range r.Racks {
		pairs := rack.Tests[0]
		if len(rack.Tests) != len(r.Tests) || pairs.Count != rack.GPUs*(rack.GPUs-1) || !near(pairs.Median, 770) {
			t.Errorf("%v has %d of %d tests, the first %+v", rack.Nodes, len(rack.Tests), len(r.Tests), pairs)
		}
	}
	broadcasts := run(t, simulated("gb200:2x2"), "multinode_device_to_device_broadcast_all_to_all_sm").Tests[0].Cells
	if len(broadcasts) != 2 || broadcasts[0].By != "sim0" || broadcasts[1].By != "sim2" {
		t.Errorf("%+v", broadcasts)
	}
}

func TestPairsAreSampledInEachRack(t *testing.T) {
	o := simulated("gb200:3+1")
	o.Pairs = new(20)
	r := run(t, o, "35")
	if r.Racks[0].Tests[0].Count != 20 || r.Racks[1].Tests[0].Count != 12 {
		t.Errorf("%+v", r.Racks)
	}
	o.Pairs = new(133)
	if _, err := bench.Run(t.Context(), o); !errors.Is(err, bench.ErrUsage) {
		t.Errorf("more pairs than any rack has: %v", err)
	}
}

func TestMalformedRacks(t *testing.T) {
	for machine, want := range map[string]string{
		"gb200:18x":     "no number of racks",
		"gb200:18x0":    "no number of racks",
		"gb200:18x-2":   "no number of racks",
		"gb200:2x2x2":   "no number of racks",
		"gb200:x2":      "number of nodes",
		"gb200:2+":      "number of nodes",
		"gb200:18x1000": "more than 4096 nodes",
	} {
		_, err := bench.Run(t.Context(), simulated(machine))
		if !errors.Is(err, bench.ErrUsage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", machine, err, want)
		}
	}
}

func TestRandomPairingsFindWhatTheFixedOneMisses(t *testing.T) {
	o := simulated("gb200:2", "slow:gpu=0,peer=1,factor=0.5")
	if got := findings(run(t, o, "multinode_bisect_write_ce")); got != "" {
		t.Errorf("the fixed pairing has the slow pair: %s", got)
	}
	if got := findings(run(t, o, "multinode_random_bisect_write_ce")); got != "warn slow [sim0/gpu0 sim0/gpu1]" {
		t.Errorf("the random pairings: %s", got)
	}
}

func TestRandomPairingsFollowTheSeed(t *testing.T) {
	pairs := func(seed int64) []report.Place {
		o := simulated("gb200:5", "missing:node=4,gpu=3")
		o.Seed = seed
		var ends []report.Place
		for _, c := range run(t, o, "multinode_random_bisect_write_ce").Tests[0].Cells {
			ends = append(ends, c.Src+c.Dst)
		}
		return ends
	}
	first := pairs(1)
	// One of the 19 GPUs sits out each of the 8 pairings.
	distinct := slices.Compact(slices.Sorted(slices.Values(first)))
	if len(distinct) != 8*18 || !slices.Equal(first, pairs(1)) || slices.Equal(first, pairs(2)) {
		t.Errorf("%d distinct pairs, or the seed does not decide them", len(distinct))
	}
}

func TestStagedCopiesWorkOnAnyMachine(t *testing.T) {
	for _, machine := range []string{"rtx-4gpu", "hgx-h100"} {
		// The peer test comes before and after, since it needs the access that the staged ones must not have.
		r := run(t, simulated(machine), "5", "*_staged_*", "4")
		gpus := len(r.Nodes[0].GPUs)
		for _, staged := range r.Tests[1:3] {
			if !staged.Staged || staged.Summary.Count != gpus*(gpus-1) || !near(staged.Summary.Max, 37) {
				t.Errorf("%s, %s: %+v", machine, staged.Name, staged.Summary)
			}
		}
		peers := r.Tests[3]
		if peers.Status != report.Measured && !strings.Contains(peers.Reason, r.Tests[1].Name) {
			t.Errorf("%s: %s is %s: %s", machine, peers.Name, peers.Status, peers.Reason)
		}
		if len(r.Findings) > 0 {
			t.Errorf("%s: %+v", machine, r.Findings)
		}
	}
}

func TestVerdictsOnSeveralRacks(t *testing.T) {
	for _, c := range []struct{ machine, faults, want string }{
		{machine: "gb200:3x2"},
		{machine: "gb200:1x2"},
		{machine: "gb200:3+1", want: "info fabric-split [sim3]"},
		{machine: "gb200:3x2", faults: "split-fabric:node=4", want: "fail fabric-split [sim4]"},
		{machine: "gb200:2", faults: "split-fabric:node=0", want: "fail fabric-split [sim0 sim1]"},
		{machine: "gb200:2x2", faults: "split-fabric:node=3", want: "fail fabric-split [sim2 sim3]"},
		{machine: "gb200:2", faults: "split-fabric:node=0 container:node=1,gpu=3", want: "fail fabric-split [sim0 sim1]"},
		{machine: "gb200:3x2", faults: "nvlink-down:node=4,gpu=1", want: "fail nvlink-down [sim4/gpu1]"},
		{machine: "gb200:3x2", faults: "slow:node=4,gpu=1", want: "fail slow [sim4/gpu1]"},
		{machine: "gb200:2x2", faults: "slow-rack:node=2", want: "fail slow [sim2 sim3]"},
		{
			machine: "gb200:2x3", faults: "slow-rack:node=0 slow:node=5,gpu=2",
			want: "fail slow [sim5/gpu2]; fail slow [sim0 sim1]",
		},
	} {
		o := simulated(c.machine, strings.Fields(c.faults)...)
		for name, r := range map[string]*report.Report{"check": check(t, o), "run": run(t, o, "5,36,43,46,47")} {
			if findings(r) != c.want {
				t.Errorf("%s on %s with %q: got %q, want %q", name, c.machine, c.faults, findings(r), c.want)
			}
		}
	}
}

func TestPeerAccessThatIsSlowerThanTheHost(t *testing.T) {
	slower := func(r *report.Report) bool {
		return slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Code == report.CodePeerSlower })
	}
	const tests = "5,device_to_device_staged_memcpy_ce"
	if slower(run(t, simulated("pcie-4gpu"), tests)) || !slower(run(t, simulated("pcie-4gpu", "acs:rate=9.9"), tests)) {
		t.Error("peer-slower is reported on the healthy machine, or not with ACS on")
	}
}

func TestDoctorSaysWhetherNoPeerAccessIsNormal(t *testing.T) {
	for machine, want := range map[string]string{"rtx-4gpu": "info no-peer-access [sim0]", "pcie-4gpu": "", "h100": ""} {
		r, err := bench.Inspect(t.Context(), simulated(machine))
		if err != nil || findings(r) != want || want != "" && !strings.Contains(r.Findings[0].Message, "is normal") {
			t.Errorf("%s: %v, %+v", machine, err, r.Findings)
		}
	}
}

func TestANodeOfNoKnownRackIsUnchecked(t *testing.T) {
	r := check(t, simulated("gb200:3x2", "no-nvml:node=4"))
	listed := slices.ContainsFunc(r.Unchecked, func(u report.Unchecked) bool {
		return u.What == report.AspectDomain && slices.Equal(u.Where, []report.Place{"sim4"})
	})
	if !listed || r.Health() == report.VerdictFail {
		t.Errorf("%s: %+v", r.Health(), r.Unchecked)
	}
}
