package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpubw/bench"
	"gpubw/bench/report"
)

// These pairs of faults are too rare for the laws' quick seeds.
func TestASecondFaultBlamesNoSoundNIC(t *testing.T) {
	for _, c := range []struct {
		name, machine, faults string
		failures              []string
	}{
		{
			name:     "a slow GPU has no rate with the host",
			machine:  "hgx-h100:3",
			faults:   "slow:node=2,gpu=3,factor=0.6 corrupt:node=2,gpu=3 slot-gen:node=2,gpu=3,gen=4",
			failures: []string{"corrupt [sim2/gpu3]", "slow [sim2/gpu3]"},
		},
		{
			name:    "a dead rail reaches only a partner without RDMA",
			machine: "hgx-h100:3",
			faults:  "network-fallback:node=1 nic-dead:node=0,nic=2 nic-dead:node=2,nic=2",
			// Only sim2 meets a second partner, across rails. Its NIC then explains all that was lost.
			failures: []string{"network-fallback [sim1]", "timeout [sim2/nic2]"},
		},
		{
			name:     "a dead set of NICs reaches only a partner's front-end NIC",
			machine:  "dgx-a100:3",
			faults:   "nic-dead:node=0,nic=7 network-fallback:node=2",
			failures: []string{"network-fallback [sim2]", "timeout [sim0/nic6 sim0/nic7]"},
		},
		{
			name:    "a slow NIC has one partner that gets its data right",
			machine: "pcie-4gpu:7",
			faults: "nic-slow:node=6,nic=0,factor=0.3 nic-corrupt:node=6,nic=0 nic-corrupt:node=0,nic=0 " +
				"nic-corrupt:node=4,nic=0 nic-corrupt:node=5,nic=0",
			failures: []string{
				"slow [sim6/nic0]", "corrupt [sim0/nic0]", "corrupt [sim4/nic0]", "corrupt [sim5/nic0]", "corrupt [sim6/nic0]",
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := simulated(c.machine)
			o.Faults = strings.Fields(c.faults)
			wantFailures(t, check(t, o), c.failures...)
		})
	}
}

func TestAnOutageThatOnePairMetIsBlamedOnTheEndThatShowsIt(t *testing.T) {
	r := run(t, simulated("hgx-h100:4"), "network_host_memcpy_mpi")
	all := r.Tests[0].Cells
	lost := &all[slices.IndexFunc(all, func(c report.Cell) bool { return c.Src == "sim1" && c.Dst == "sim2" })]
	*lost = report.Cell{
		Src: lost.Src, Dst: lost.Dst, Engine: lost.Engine, Bytes: lost.Bytes,
		Status: report.Failed, Cause: report.CodeTimeout, Blame: []report.Place{lost.Src, lost.Dst},
	}
	const bothEnds = "timeout [sim1/nic0 sim2/nic0]"
	bench.Judge(r)
	wantFailures(t, r, bothEnds)

	r.Nodes[2].FellSilent = true
	bench.Judge(r)
	wantFailures(t, r, "timeout [sim2/nic0]")

	r.Nodes[2].FellSilent = false
	r.Nodes[2].NICs[0].LinkDowns = 1
	bench.Judge(r)
	wantFailures(t, r, "nic-down [sim2/nic0]", "timeout [sim2/nic0]")

	r.Nodes[1].NICs[0].LinkDowns = 1
	bench.Judge(r)
	wantFailures(t, r, "nic-down [sim1/nic0]", "nic-down [sim2/nic0]", bothEnds)
}

func wantFailures(t *testing.T, r *report.Report, want ...string) {
	t.Helper()
	var got []string
	for _, f := range withSeverity(r, report.SeverityFail) {
		got = append(got, fmt.Sprint(f.Code, " ", f.Where))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
