package bench_test

import (
	"math/rand/v2"
	"slices"

	"gpubw/bench/internal/sim"
)

// The trials of the laws have faults of GPUs and of the network, on one part, on most or on all, beside conditions that
// are no faults.

func oneOf(values ...float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return values[r.IntN(len(values))] }
}

// grossFactor is the most of its rate that a gross fault leaves.
const grossFactor = 0.1

var drawLoss = oneOf(0.05, grossFactor, 0.3, 0.45, 0.6)

var damageKinds = []trialKind{
	{name: "slow", key: "factor", draw: drawLoss},
	{name: "slow", key: "factor", draw: drawLoss, onPair: true},
	{name: "acs", key: "rate", draw: oneOf(0.5, 2), onNode: true},
	{name: "pcie-width", key: "lanes", draw: oneOf(2, 4, 8)},
	{name: "nvlink-down", key: "links", draw: between(1, 11)},
	{name: "ecc"}, {name: "corrupt"},
	{name: "nic-slow", key: "factor", draw: drawLoss, onNIC: true},
	{name: "nic-slow", key: "factor", draw: drawLoss, onNIC: true},
	{name: "nic-slow", key: "factor", draw: drawLoss, onNIC: true},
	{name: "nic-down", onNIC: true}, {name: "nic-dead", onNIC: true}, {name: "nic-corrupt", onNIC: true},
	{name: "network-fallback", onNode: true},
}

// causeKinds each lower a rate by a size that can be known.
var causeKinds = []trialKind{
	{name: "throttle"},
	{name: "slot-gen", key: "gen", draw: between(3, 4)},
	{name: "no-gpudirect", onNode: true},
	{name: "congested", key: "factor", draw: oneOf(0.4, 0.7), onCluster: true},
}

// blindKinds each keep something from being measured or seen.
var blindKinds = []trialKind{
	{name: "busy"}, {name: "guest", onNode: true}, {name: "confidential", onNode: true}, {name: "no-nccl", onNode: true},
}

// lawMachines has those with rails twice, since they have the most kinds of fault.
var lawMachines = slices.Concat(
	trialMachines, slices.DeleteFunc(slices.Clone(trialMachines), lacksRails), setMachines,
)

// setMachines have several NICs for each GPU.
var setMachines = []trialMachine{
	{
		name: "dgx-a100", gpus: 8, perSwitch: 2, peerAccess: true, onBoard: true, module: true, rails: true,
		pairsShareNICs: true,
	},
	{name: "h100-efa", gpus: 8, perSwitch: 1, peerAccess: true, onBoard: true, module: true, rails: true, moreNICs: 3},
}

func lacksRails(m trialMachine) bool { return !m.rails }

// damagedTrial has one or two kinds of damage. One time in three it also has a cause.
func damagedTrial(r *rand.Rand, seed uint64) *trial {
	t := &trial{seed: seed, noise: 0.01, machine: lawMachines[r.IntN(len(lawMachines))]}
	mostNodes := 7
	if t.machine.gpus > 4 {
		mostNodes = 4
	}
	t.nodes = 1 + r.IntN(mostNodes)
	if t.machine.gpus == 1 {
		t.nodes = 1 + r.IntN(16)
	}
	for range 1 + r.IntN(2) {
		t.spread(r, damageKinds)
	}
	if r.IntN(3) == 0 {
		t.spread(r, causeKinds)
	}
	return t
}

// spread adds a fault of a kind that the machine can have: on one node, on most or on all, and there on one part or
// on every one. Half the time it starts from a part that already has a fault.
func (t *trial) spread(r *rand.Rand, kinds []trialKind) {
	f := injection{at: t.randomGPU(r)}
	if len(t.faults) > 0 && r.IntN(2) == 0 {
		f.at = t.faults[r.IntN(len(t.faults))].at
	}
	for f.name == "" || !t.canHave(f) {
		f.trialKind = kinds[r.IntN(len(kinds))]
		f.peer.gpu = r.IntN(t.machine.gpus)
		if f.draw != nil {
			f.amount = f.draw(r)
		}
		if f.onNIC && !t.machine.rails {
			f.at.gpu = 0
		}
		f.nic = t.machine.nicOf(f.at.gpu)
	}
	first := f.at
	nodes := []int{1, 1, t.nodes/2 + 1, t.nodes}[r.IntN(4)]
	onEveryPart := r.IntN(4) == 0 && !f.onPair && !f.onNode
	for _, g := range t.gpus() {
		f.at = g
		f.peer.node = g.node
		f.nic = t.machine.nicOf(g.gpu)
		onThisNode := (g.node-first.node+t.nodes)%t.nodes < nodes
		// Of two faults of a kind on one part, the simulator heeds the first.
		isRepeat := slices.ContainsFunc(t.faults, func(other injection) bool {
			return other.name == f.name && (other.at == g || other.onCluster || other.onNode && other.at.node == g.node)
		})
		if onThisNode && (g.gpu == first.gpu || onEveryPart) && !isRepeat && t.canHave(f) {
			t.faults = append(t.faults, f)
		}
	}
}

func (t *trial) canHave(f injection) bool {
	model, err := sim.ParseMachine(t.options().Simulate, 0)
	return err == nil && model.AddFault(f.String()) == nil
}

func (t *trial) clone() *trial {
	clone := *t
	clone.faults = slices.Clone(t.faults)
	return &clone
}

func (f injection) isDamage() bool {
	return slices.ContainsFunc(damageKinds, func(k trialKind) bool { return k.name == f.name })
}

func (f injection) isOfNetwork() bool { return f.onNIC || f.name == "network-fallback" }

// isDown reports whether the port is down that a GPU's faults are put on.
func (t *trial) isDown(g part) bool {
	return slices.ContainsFunc(t.faults, func(f injection) bool { return f.name == "nic-down" && f.at == g })
}

func (t *trial) hasPortUp(g part) bool { return !t.isDown(g) || t.machine.moreNICs > 0 }

// carriesTraffic reports whether a check sends anything through the NIC or the node of a network fault.
func (t *trial) carriesTraffic(f injection) bool {
	if t.nodes == 1 || f.onNIC && f.name != "nic-down" && t.isDown(f.at) {
		return false
	}
	if !t.machine.rails {
		return true
	}
	isOnRails := func(g part) bool {
		portsUp := t.count(g.node, t.hasPortUp)
		return portsUp > 0 && !t.has(g, "network-fallback")
	}
	hasPartner := t.count(anyNode, func(g part) bool { return g.node != f.at.node && isOnRails(g) }) > 0
	if f.name == "network-fallback" {
		return t.count(anyNode, t.hasPortUp) > 0
	}
	return hasPartner && isOnRails(f.at)
}

// isGross reports whether a fault must keep check from exiting 0, whatever else the cluster has.
func (t *trial) isGross(f injection) bool {
	switch f.name {
	case "slow":
		return f.amount <= grossFactor
	case "nic-slow":
		return f.amount <= grossFactor && t.carriesTraffic(f)
	case "nic-dead", "nic-corrupt", "network-fallback":
		return t.carriesTraffic(f)
	case "nic-down":
		isUpElsewhere := t.count(anyNode, func(g part) bool { return g.gpu == f.at.gpu && !t.isDown(g) }) > 0
		return isUpElsewhere || 4*t.count(f.at.node, t.isDown) <= t.machine.gpus*(1+t.machine.moreNICs)
	case "acs", "corrupt":
		return true
	case "ecc", "nvlink-down":
		return !t.noNVML
	}
	return false
}

// soundEnds counts the nodes on which nothing at all lies on the GPU of an index, on its NIC or on the node.
func (t *trial) soundEnds(index int) int {
	return t.count(anyNode, func(g part) bool {
		isShared := func(f injection) bool { return f.onNIC && !t.machine.rails && f.at.node == g.node }
		// A port that is down sends its traffic through the next.
		isBorrowed := func(f injection) bool { return f.name == "nic-down" && f.at.node == g.node }
		return g.gpu == index && !slices.ContainsFunc(t.faults, func(f injection) bool {
			return !f.onCluster && (t.liesOn(f, g) || isShared(f) || isBorrowed(f))
		})
	})
}

// soundGPUs counts the GPUs of a node that nothing slows or spoils.
func (t *trial) soundGPUs(node int) int {
	return t.count(node, func(g part) bool {
		return !slices.ContainsFunc(t.faults, func(f injection) bool {
			return !f.isOfNetwork() && !f.onCluster && t.liesOn(f, g)
		})
	})
}
