package session

import (
	"cmp"
	"slices"

	"gpubw/bench/internal/plan"
	"gpubw/bench/report"
)

func (s *session) testsNetwork() bool { return slices.ContainsFunc(s.Specs, plan.Spec.IsNetwork) }

// networkScope returns the scope of the network tests among some nodes.
func (s *session) networkScope(nodes []*plan.Node) *plan.Scope {
	small := make([]*plan.Node, len(nodes))
	for i, n := range nodes {
		small[i] = n.ForNetwork()
	}
	return plan.JobScope(small, s.Request)
}

// numberGPUsBesideNICs gives the NICs the node's numbers for their GPUs.
func numberGPUsBesideNICs(node *report.Node) {
	node.NICs = slices.Clone(node.NICs)
	for i, nic := range node.NICs {
		for _, g := range node.GPUs {
			if nic.GPUPCI != "" && nic.GPUPCI == g.PCI {
				node.NICs[i].GPU = new(g.Index)
			}
		}
	}
}

// addNetworkFacts notes why NCCL did not start, and how far the NICs' error counters have risen. All the node's ranks
// read the same counters.
func addNetworkFacts(node *report.Node, all []rankResults) {
	for _, rank := range node.Ranks {
		node.NCCL = cmp.Or(node.NCCL, all[rank].Facts.NCCL)
		node.NoNCCL = cmp.Or(node.NoNCCL, all[rank].Facts.NoNCCL)
	}
	node.NICs = slices.Clone(node.NICs) // the plan keeps the original
	for i := range node.NICs {
		nic := &node.NICs[i]
		for _, rank := range node.Ranks {
			nic.NewErrors = max(nic.NewErrors, all[rank].Facts.NICErrors[nic.Name])
		}
	}
}
