package session

import (
	"slices"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/measure"
	"gpubw/bench/internal/plan"
	"gpubw/bench/report"
)

// scope returns the scope of a test and the group that runs it.
func (s *session) scope(spec plan.Spec) (*plan.Scope, *cluster.Group) {
	if spec.IsNetwork() {
		return s.network, s.world
	}
	if spec.Multinode {
		request := s.Request
		request.SeveralRacks = len(s.rackGroup.Ranks()) < len(s.world.Ranks())
		return plan.JobScope(s.nodes, request), s.rackGroup
	}
	return plan.NodeScope(s.node, s.Request), s.nodeGroup
}

// plan plans a test. Only its group's root measures by the plan. The ranks of a node also have that of a test within
// it, to pin their memory by.
func (s *session) plan(spec plan.Spec) (plan.Test, error) {
	scope, group := s.scope(spec)
	switch {
	case spec.Multinode && !group.IsRoot():
		return plan.Test{}, nil
	case spec.IsOverNVLink() && s.noMultinode != "":
		return plan.Test{Skip: plan.Skip{Reason: s.noMultinode}}, nil
	case spec.Engine == report.EngineMPI && s.WithoutMPI:
		return plan.Test{Skip: plan.Skip{Reason: plan.NoMPI}}, nil
	case !spec.Multinode && spec.NeedsGPU() && s.node.Problem != nil:
		return plan.Test{Skip: plan.Skip{Reason: s.node.Problem.Reason}}, nil
	}
	return scope.Plan(spec)
}

// planAndPin plans every test once, so that what does not fit is refused before anything is measured, and pins the
// memory that they need.
func (s *session) planAndPin() (*Refusal, error) {
	if err := s.Custom.Check(s.node); err != nil {
		return BadOption("--transfer", "", err), nil
	}
	needs, refusal := s.planAll(false)
	if refusal != nil {
		return refusal, nil // the node's other ranks have the same
	}
	var err error
	s.node.MostPinnedSpan, err = s.runner.Pin(s.nodeGroup, needs, s.node.HostBudget()/int64(len(s.nodeGroup.Ranks())))
	if err == nil && s.node.MostPinnedSpan > 0 {
		_, refusal = s.planAll(false)
	}
	// The multinode tests pin nothing.
	if refusal == nil {
		_, refusal = s.planAll(true)
	}
	return refusal, err
}

// planAll plans the multinode tests, or the others.
func (s *session) planAll(multinode bool) (measure.PinnedNeeds, *Refusal) {
	var needs measure.PinnedNeeds
	for _, spec := range s.Specs {
		if spec.Multinode != multinode {
			continue
		}
		scope, _ := s.scope(spec)
		t, err := s.plan(spec)
		if err != nil {
			return needs, BadOption("--size", "", err)
		}
		s.runner.AddPinnedNeeds(&needs, scope, t)
	}
	if s.command() == Soak && !multinode {
		s.addNeedsOfLoads(&needs)
	}
	return needs, nil
}

// whyNoMultinode says why the multinode tests do not run. Unless they were named, they are left out where they would
// only repeat the others.
func (s *session) whyNoMultinode(nodes []*plan.Node) string {
	hasFabric := slices.ContainsFunc(nodes, func(n *plan.Node) bool {
		return slices.ContainsFunc(n.GPUs, func(g report.GPU) bool { return g.Fabric != "" })
	})
	askedFor := func(spec plan.Spec) bool { return spec.IsOverNVLink() && !spec.OnlyByGroup }
	lacksNVML := slices.ContainsFunc(nodes, func(n *plan.Node) bool { return n.NoNVML != "" })
	switch {
	case !slices.ContainsFunc(s.Specs, plan.Spec.IsOverNVLink):
		return "none was asked for"
	case s.Named && slices.ContainsFunc(s.Specs, askedFor):
		return ""
	case len(s.world.Ranks()) == 1, len(nodes) == 1 && s.checks():
		return "it is for jobs of several ranks, under mpirun, srun or torchrun"
	case len(nodes) > 1 && !hasFabric && lacksNVML:
		return plan.UnknownDomain
	case len(nodes) > 1 && !hasFabric:
		return plan.NoDomain
	}
	return ""
}
