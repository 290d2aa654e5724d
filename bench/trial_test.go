package bench_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gpubw/bench"
	"gpubw/bench/internal/sim"
	"gpubw/bench/report"
)

// A trialMachine says how a simulated machine is built.
type trialMachine struct {
	name string
	gpus int
	// perSwitch GPUs share a PCIe uplink.
	perSwitch int
	// onBoard GPUs reach each other through NVSwitches, and bridged ones in pairs.
	peerAccess, onBoard, bridged, fabric, c2c, guest bool
	// A module sits on a baseboard, and has no slot. With rails, each GPU has a NIC beside it.
	module, rails bool
	// Each GPU has moreNICs beside its first. With pairsShareNICs, two GPUs divide their traffic between both of theirs.
	moreNICs       int
	pairsShareNICs bool
}

// nicOf returns the index of one of a GPU's NICs, and gpuOfNIC is its inverse.
func (m trialMachine) nicOf(gpu int) int    { return gpu*(1+m.moreNICs) + gpu%(1+m.moreNICs) }
func (m trialMachine) gpuOfNIC(nic int) int { return nic / (1 + m.moreNICs) }

var trialMachines = []trialMachine{
	{name: "h100", gpus: 1, module: true},
	{name: "hgx-h100", gpus: 8, perSwitch: 1, peerAccess: true, onBoard: true, module: true, rails: true},
	{name: "pcie-4gpu", gpus: 4, perSwitch: 2, peerAccess: true},
	{name: "pcie-10gpu", gpus: 10, perSwitch: 5, peerAccess: true},
	{name: "rtx-4gpu", gpus: 4},
	{name: "gb200", gpus: 4, peerAccess: true, onBoard: true, fabric: true, c2c: true, module: true, rails: true},
	{name: "h100-cloud", gpus: 8, perSwitch: 1, peerAccess: true, onBoard: true, guest: true, module: true},
	{name: "h100-nvl", gpus: 4, peerAccess: true, bridged: true},
	{name: "gh200", gpus: 1, c2c: true, module: true},
}

// A part is a GPU by its place on the board, or with wholeNode a node.
type part struct{ node, gpu int }

const wholeNode = -1

func (p part) hostname() string { return fmt.Sprint("sim", p.node) }

// A trialKind is a kind of fault that a trial can draw.
type trialKind struct {
	name string
	// key takes a value that draw gives.
	key  string
	draw func(*rand.Rand) float64
	// onNode and onPair say what it is put on, if that is not a GPU.
	onNode, onPair bool
	// onNIC puts it on the NIC beside the GPU, and onCluster on what all nodes share.
	onNIC, onCluster bool
}

func between(low, high int) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return float64(low + r.IntN(high-low+1)) }
}

func drawLanes(r *rand.Rand) float64  { return float64(int(1) << r.IntN(4)) }
func drawFactor(r *rand.Rand) float64 { return 0.3 + 0.54*r.Float64() }

var trialKinds = []trialKind{
	{name: "pcie-width", key: "lanes", draw: drawLanes},
	{name: "pcie-gen", key: "gen", draw: between(1, 3)},
	{name: "uplink", key: "lanes", draw: drawLanes},
	{name: "uplink-gen", key: "gen", draw: between(1, 3)},
	{name: "slot", key: "lanes", draw: drawLanes},
	{name: "slot-gen", key: "gen", draw: between(1, 3)},
	{name: "nvlink-down", key: "links", draw: between(1, 18)},
	{name: "nvlink-down", key: "links", draw: between(18, 18)},
	{name: "c2c-down", key: "links", draw: between(1, 9)},
	{name: "slow", key: "factor", draw: drawFactor},
	{name: "slow", key: "factor", draw: drawFactor, onPair: true},
	{name: "corrupt"},
	{name: "corrupt", onPair: true},
	{name: "drop-writes", onPair: true},
	{name: "hang"},
	{name: "lost", key: "after", draw: between(0, 20)},
	{name: "sticky", key: "after", draw: between(1, 20)},
	{name: "fabric-stuck"}, {name: "fabric-failed"}, {name: "fabric-unhealthy"},
	{name: "link-errors"}, {name: "nvlink-errors"}, {name: "old-errors"}, {name: "ecc"}, {name: "remap-failed"},
	{name: "power-brake"}, {name: "throttle"}, {name: "busy"}, {name: "low-memory"}, {name: "bad-clock"}, {name: "unfair"},
	{name: "off-bus"}, {name: "missing"}, {name: "vfio"}, {name: "container"}, {name: "exclusive"}, {name: "mig"},
	{name: "not-ready", onNode: true}, {name: "no-device", onNode: true}, {name: "old-driver", onNode: true},
	{name: "split-fabric", onNode: true}, {name: "no-imex", onNode: true}, {name: "driver-version", onNode: true},
	{name: "acs", onNode: true}, {name: "no-bridge", onNode: true}, {name: "guest", onNode: true},
	{name: "confidential", onNode: true}, {name: "no-numa", onNode: true}, {name: "no-huge-pages", onNode: true},
	{name: "nvml-order", onNode: true}, {name: "one-queue", onNode: true}, {name: "blocking-launch", onNode: true},
	{name: "pin-limit", onNode: true}, {name: "lazy-submit", onNode: true}, {name: "sleepy-link", onNode: true},
	{name: "slow-kernel", onNode: true},
}

// An injection is one fault on one part.
type injection struct {
	trialKind
	at     part
	peer   part
	amount float64
	// nic is set for a kind that is put on one.
	nic int
}

func (f injection) String() string {
	text := fmt.Sprintf("%s:node=%d", f.name, f.at.node)
	switch {
	case f.onCluster:
		return fmt.Sprintf("%s:%s=%g", f.name, f.key, f.amount)
	case f.onNIC:
		text += fmt.Sprint(",nic=", f.nic)
	case !f.onNode:
		text += fmt.Sprint(",gpu=", f.at.gpu)
	}
	if f.onPair {
		text += fmt.Sprint(",peer=", f.peer.gpu)
	}
	if f.key != "" {
		text += fmt.Sprintf(",%s=%g", f.key, f.amount)
	}
	return text
}

// A trial is a simulated cluster with random faults.
type trial struct {
	seed    uint64
	machine trialMachine
	nodes   int
	// leaves, unless zero, is the number of leaf switches that the nodes are divided among.
	leaves int
	noise  float64
	noNVML bool
	faults []injection
}

// faultyTrial has one to four faults and 1 % of noise. One trial in five has no NVML.
func faultyTrial(seed uint64) *trial {
	r := rand.New(rand.NewPCG(seed, 0))
	t := &trial{seed: seed, noise: 0.01}
	t.machine = trialMachines[r.IntN(len(trialMachines))]
	t.nodes = 1 + r.IntN(3)
	t.noNVML = r.IntN(5) == 0
	at := t.randomGPU(r)
	for left := 1 + r.IntN(4); left > 0; {
		if t.addFault(r, trialKinds[r.IntN(len(trialKinds))], at) {
			left--
			// One time in three, the next fault is on the same GPU.
			if r.IntN(3) > 0 {
				at = t.randomGPU(r)
			}
		}
	}
	return t
}

// healthyTrial has from 0.1 to 5 % of noise.
func healthyTrial(machine trialMachine, seed uint64) *trial {
	return &trial{
		seed: seed, machine: machine, nodes: 1 + int(seed%3), noise: 0.001 * float64(seed%50+1), noNVML: seed%7 == 0,
	}
}

func (t *trial) randomGPU(r *rand.Rand) part {
	return part{node: r.IntN(t.nodes), gpu: r.IntN(t.machine.gpus)}
}

// addFault puts a fault on one GPU, on all of its node or on every node. It reports whether the machine can have it.
func (t *trial) addFault(r *rand.Rand, kind trialKind, at part) bool {
	f := injection{trialKind: kind, at: at, peer: part{node: at.node, gpu: r.IntN(t.machine.gpus)}}
	if kind.draw != nil {
		f.amount = kind.draw(r)
	}
	model, err := sim.ParseMachine(t.options().Simulate, 0)
	if err != nil || model.AddFault(f.String()) != nil {
		return false
	}
	reach := r.IntN(10)
	everyNode := reach == 0 && !kind.onPair
	everyGPU := reach <= 2 && !kind.onPair && !kind.onNode
	for _, g := range t.gpus() {
		f.at = g
		// Of two faults of a kind on one part, the simulator heeds the first.
		repeated := !kind.onPair && t.has(g, kind.name)
		if (g.node == at.node || everyNode) && (g.gpu == at.gpu || everyGPU) && !repeated {
			t.faults = append(t.faults, f)
		}
	}
	return true
}

// gpus lists all the GPUs that the cluster is built with.
func (t *trial) gpus() []part {
	var gpus []part
	for i := range t.nodes * t.machine.gpus {
		gpus = append(gpus, part{node: i / t.machine.gpus, gpu: i % t.machine.gpus})
	}
	return gpus
}

// reach lists the GPUs that a fault lies on.
func (t *trial) reach(f injection) []part {
	return slices.DeleteFunc(t.gpus(), func(g part) bool { return !t.liesOn(f, g) })
}

func (t *trial) liesOn(f injection, g part) bool {
	switch {
	case g.node != f.at.node:
		return false
	case f.onNode:
		return true
	case f.onPair:
		return g == f.at || g == f.peer
	case f.name == "uplink" || f.name == "uplink-gen":
		return g.gpu/t.machine.perSwitch == f.at.gpu/t.machine.perSwitch
	case f.name == "nvlink-down" && t.machine.bridged, f.onNIC && t.machine.pairsShareNICs:
		return g.gpu/2 == f.at.gpu/2
	}
	return g == f.at
}

// has reports whether a GPU or its node has a fault of one of these kinds. Faults of pairs do not count.
func (t *trial) has(g part, kinds ...string) bool {
	return slices.ContainsFunc(t.faults, func(f injection) bool {
		return !f.onPair && slices.Contains(kinds, f.name) && t.liesOn(f, g)
	})
}

func (t *trial) options() bench.Options {
	o := bench.Options{Simulate: fmt.Sprintf("%s:%d", t.machine.name, t.nodes), Seed: int64(t.seed)}
	if t.leaves > 0 {
		o.Simulate = fmt.Sprintf("%s:%dx%d", t.machine.name, t.nodes/t.leaves, t.leaves)
	}
	for node := range t.nodes {
		o.Faults = append(o.Faults, fmt.Sprintf("noise:node=%d,cv=%g", node, t.noise))
		if t.noNVML {
			o.Faults = append(o.Faults, fmt.Sprint("no-nvml:node=", node))
		}
	}
	for _, f := range t.faults {
		o.Faults = append(o.Faults, f.String())
	}
	return o
}

func (t *trial) String() string {
	return fmt.Sprintf("seed %d: %s, NVML %t, %v", t.seed, t.options().Simulate, !t.noNVML, t.faults)
}

// A trialResult is what check made of a trial.
type trialResult struct {
	*report.Report
	// placeOf has the GPUs that the report lists. Their indices are not their places on the board.
	placeOf map[part]report.Place
}

// busAddresses holds the PCI address of each GPU of a node, by machine.
var busAddresses = map[string][]string{}

func (t *trial) check(tb testing.TB) trialResult {
	if busAddresses[t.machine.name] == nil {
		for _, g := range check(tb, simulated(t.machine.name)).Nodes[0].GPUs {
			busAddresses[t.machine.name] = append(busAddresses[t.machine.name], g.PCI)
		}
	}
	r, err := bench.Check(tb.Context(), t.options(), nil)
	if r == nil || err != nil && !errors.Is(err, bench.ErrUnavailable) {
		tb.Fatalf("%s: %v", t, err)
		return trialResult{}
	}
	o := trialResult{Report: r, placeOf: map[part]report.Place{}}
	for node, n := range r.Nodes {
		add := func(address string, index int) {
			gpu := slices.Index(busAddresses[t.machine.name], address)
			o.placeOf[part{node: node, gpu: gpu}] = report.At(n.Name, report.PartGPU, index)
		}
		for _, g := range n.GPUs {
			add(g.PCI, g.Index)
		}
		for _, g := range n.Untested {
			add(g.PCI, g.Index)
		}
	}
	return o
}

// names reports whether one of the places is the GPU, or its node.
func (o trialResult) names(where []report.Place, g part) bool {
	return slices.Contains(where, o.placeOf[g]) || slices.Contains(where, report.Place(g.hostname()))
}
