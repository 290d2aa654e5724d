package session

import (
	"slices"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// whyLeftOut returns the reason for which --idle-only keeps off a GPU, or nil if the GPU may be opened.
func (s *session) whyLeftOut(g report.GPU) *report.Problem {
	inventory := s.machine.Inventory()
	switch {
	case !s.Report.Options.IdleOnly || inventory.Uses[g.PCI] == machine.UseIdle:
		return nil
	case inventory.Uses[g.PCI] == machine.UseBusy:
		return &report.Problem{
			Code:   report.CodeBusy,
			Reason: "another process is using it, so --idle-only leaves it out",
			Advice: "check it when that process has ended",
		}
	case g.NVMLHung:
		return &report.Problem{
			Code:   report.CodeNVMLHung,
			Reason: "NVML stopped answering before it said whether it is in use, so --idle-only leaves it out",
		}
	case inventory.Node.NoNVML != "":
		return &report.Problem{
			Code:   report.CodeNoNVML,
			Reason: "without NVML it is unknown whether it is in use, so --idle-only leaves it out",
			Advice: "make libnvidia-ml.so.1 available; in a container, add utility to NVIDIA_DRIVER_CAPABILITIES",
		}
	}
	return &report.Problem{
		Code:   report.CodeNoNVML,
		Reason: "NVML does not say whether it is in use, so --idle-only leaves it out",
		Advice: "run in the host's PID namespace, or without --idle-only while the node has no jobs",
	}
}

// markBusyNeighbours tells the verdict of a run with --idle-only whether its GPUs had the node to themselves. A GPU
// that a container hides, or that belongs to a virtual machine, may be in use.
func (s *session) markBusyNeighbours(node *report.Node, inventories []machine.Inventory) {
	if !s.Report.Options.IdleOnly || node.Bus == nil {
		return
	}
	mayBeBusy := func(g report.BusGPU) bool {
		seenIdle := slices.ContainsFunc(inventories, func(i machine.Inventory) bool {
			return i.Uses[g.PCI] == machine.UseIdle
		})
		return !seenIdle && g.State != report.BusLost && g.State != report.BusNoDriver
	}
	busy := slices.ContainsFunc(node.Bus.GPUs, mayBeBusy)
	for i := range node.GPUs {
		node.GPUs[i].BusyNeighbours = busy
	}
}
