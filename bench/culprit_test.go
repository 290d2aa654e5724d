package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpubw/bench/report"
)

// These pairs of faults are too rare for the laws' quick seeds.
func TestASecondFaultBlamesNoSoundNIC(t *testing.T) {
	for _, c := range []struct {
		name, faults string
		failures     []string
	}{
		{
			name:     "a slow GPU has no rate with the host",
			faults:   "slow:node=2,gpu=3,factor=0.6 corrupt:node=2,gpu=3 slot-gen:node=2,gpu=3,gen=4",
			failures: []string{"corrupt [sim2/gpu3]", "slow [sim2/gpu3]"},
		},
		{
			name:     "a dead rail reaches only a partner without RDMA",
			faults:   "network-fallback:node=1 nic-dead:node=0,nic=2 nic-dead:node=2,nic=2",
			failures: []string{"network-fallback [sim1]", "timeout [sim0/nic2 sim2/nic2]"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := simulated("hgx-h100:3")
			o.Faults = strings.Fields(c.faults)
			var got []string
			for _, f := range withSeverity(check(t, o), report.SeverityFail) {
				got = append(got, fmt.Sprint(f.Code, " ", f.Where))
			}
			if !slices.Equal(got, c.failures) {
				t.Errorf("got %q, want %q", got, c.failures)
			}
		})
	}
}
