package session

import (
	"slices"
	"time"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// A healthReading is the health of one rank's GPUs at one moment.
type healthReading struct {
	at time.Duration
	// gpus is by the node's index.
	gpus map[int]machine.Health
}

// readHealth reads the GPUs that this rank drives.
func (s *session) readHealth() healthReading {
	reading := healthReading{at: s.machine.Now(), gpus: map[int]machine.Health{}}
	visible := s.machine.Inventory().Node.GPUs
	for _, g := range s.node.GPUs {
		// This rank's own number for it may differ from the node's.
		own := slices.IndexFunc(visible, func(v report.GPU) bool { return v.UUID == g.UUID })
		if g.Rank == s.comm.Rank() && own >= 0 {
			reading.gpus[g.Index] = s.machine.Health(visible[own].Index)
		}
	}
	return reading
}

// gpuErrors is the error counters of a GPU, and of the hops above it by their ports.
type gpuErrors struct {
	Own  *report.Errors            `json:",omitempty"`
	Hops map[string]*report.Errors `json:",omitempty"`
	// NVMLHung explains counters that are missing.
	NVMLHung bool `json:",omitempty"`
}

// healthChange is what happened to one rank's GPUs between two readings, by the node's index of each.
type healthChange struct {
	Errors map[int]gpuErrors
	// Processes holds the most other processes that either reading saw.
	Processes map[int]int
}

// runTestsBetweenReadings runs the tests. It gives the report the error counters from before and after them, and the
// processes that came meanwhile.
func (s *session) runTestsBetweenReadings() error {
	before := s.readHealth()
	if err := s.runTests(); err != nil {
		return err
	}
	after := healthReading{at: before.at}
	if len(s.Specs) > 0 {
		after = s.readHealth()
	}
	mine := healthChange{Errors: errorsBetween(before, after), Processes: mostProcesses(before, after)}
	_, err := cluster.Agree(s.world, "error counters", mine, s.addHealthChanges)
	return err
}

func (s *session) addHealthChanges(byRank []healthChange) cluster.Nothing {
	errs := make([]map[int]gpuErrors, len(byRank))
	for rank, change := range byRank {
		errs[rank] = change.Errors
	}
	addErrors(s.report.Nodes, errs)
	for _, node := range s.report.Nodes {
		for i := range node.GPUs {
			g := &node.GPUs[i]
			g.Processes = max(g.Processes, byRank[g.Rank].Processes[g.Index])
		}
	}
	return cluster.Nothing{}
}

func mostProcesses(readings ...healthReading) map[int]int {
	most := map[int]int{}
	for _, reading := range readings {
		for index, health := range reading.gpus {
			if health.Processes != nil {
				most[index] = max(most[index], *health.Processes)
			}
		}
	}
	return most
}

// errorsBetween pairs two readings, by the node's index of each GPU.
func errorsBetween(before, after healthReading) map[int]gpuErrors {
	seconds := (after.at - before.at).Round(time.Millisecond).Seconds()
	pair := func(first, second report.Counters) *report.Errors {
		if len(first)+len(second) == 0 {
			return nil
		}
		return &report.Errors{Before: first, After: second, Seconds: seconds}
	}
	all := map[int]gpuErrors{}
	for index, first := range before.gpus {
		second, readAgain := after.gpus[index]
		errs := gpuErrors{Own: pair(first.Counters, second.Counters), Hops: map[string]*report.Errors{}}
		latest := first
		if readAgain {
			latest = second
		}
		errs.NVMLHung = latest.NVMLHung
		if errs.Own != nil {
			errs.Own.Xids = latest.Xids
			errs.Own.Recovery = latest.Recovery
		}
		for port, counters := range first.HopCounters {
			errs.Hops[port] = pair(counters, second.HopCounters[port])
		}
		all[index] = errs
	}
	return all
}

// addErrors gives each GPU of the nodes what its rank has read.
func addErrors(nodes []report.Node, byRank []map[int]gpuErrors) {
	for _, node := range nodes {
		for i := range node.GPUs {
			g := &node.GPUs[i]
			errs := byRank[g.Rank][g.Index]
			g.Errors = errs.Own
			g.NVMLHung = errs.NVMLHung
			g.PCIe = clonePCIe(g.PCIe)
			if g.PCIe == nil {
				continue
			}
			for k, hop := range g.PCIe.Hops {
				g.PCIe.Hops[k].Errors = errs.Hops[hop.Port]
			}
		}
	}
}
