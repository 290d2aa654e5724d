package bench_test

import (
	"slices"

	"gpubw/bench/report"
)

// A blame is a failure of one part.
type blame struct {
	code string
	at   part
}

// An expectation is worked out from a trial's faults alone. One fault can hide another: a GPU that hangs cannot also
// show that it is slow. So check must give some failures, and may give others.
type expectation struct {
	*trial
	must, may map[blame]bool
}

// The kinds of fault, by what they do.
var (
	stopsDriver = []string{"not-ready", "no-device", "old-driver"}
	takesAway   = []string{"off-bus", "missing", "vfio", "container"}
	keepsClosed = []string{"exclusive", "mig"}
	// stopsWork can leave a GPU without a reading.
	stopsWork    = []string{"hang", "lost", "bad-clock"}
	refusesPeers = []string{"fabric-stuck", "fabric-failed"}
	slowsHost    = []string{"pcie-width", "pcie-gen", "uplink", "uplink-gen", "slot", "slot-gen", "c2c-down"}
	slowsAll     = []string{"slow", "busy", "throttle", "power-brake"}
	// blursHost keeps a host reading from failing.
	blursHost = []string{"guest", "confidential", "no-numa", "corrupt"}
)

// failureCodes gives the finding of each fault that must fail.
var failureCodes = map[string]string{
	"pcie-width": report.CodePCIeWidth, "uplink": report.CodePCIeWidth,
	"pcie-gen": report.CodePCIeGen, "uplink-gen": report.CodePCIeGen,
	"nvlink-down": report.CodeNVLinkDown, "c2c-down": report.CodeNVLinkDown,
	"fabric-stuck": report.CodeFabric, "fabric-failed": report.CodeFabric, "fabric-unhealthy": report.CodeFabric,
	"link-errors": report.CodeLinkErrors, "nvlink-errors": report.CodeLinkErrors,
	"ecc": report.CodeMemoryErrors, "remap-failed": report.CodeMemoryErrors,
	"power-brake": report.CodeThrottled, "slow": report.CodeSlow,
	"corrupt": report.CodeCorrupt, "drop-writes": report.CodeCorrupt,
	"hang": report.CodeTimeout, "lost": report.CodeDeviceError, "sticky": report.CodeDeviceError,
	"off-bus": report.CodeMissingGPU, "missing": report.CodeMissingGPU, "split-fabric": report.CodeFabricSplit,
	"not-ready": report.CodeDriver, "no-device": report.CodeDriver, "old-driver": report.CodeDriver,
}

// nodeCodes are the findings that blame a node, and not each of its GPUs.
var nodeCodes = []string{report.CodeMissingGPU, report.CodeFabricSplit, report.CodeDriver}

func (t *trial) expect() expectation {
	e := expectation{trial: t, must: map[blame]bool{}, may: map[blame]bool{}}
	for _, f := range t.faults {
		for _, g := range t.reach(f) {
			e.addFault(f, g)
		}
	}
	return e
}

func (e expectation) add(code string, g part, certain bool) {
	if slices.Contains(nodeCodes, code) {
		g.gpu = wholeNode
	}
	e.may[blame{code: code, at: g}] = true
	if certain {
		e.must[blame{code: code, at: g}] = true
	}
}

func (e expectation) addFault(f injection, g part) {
	code := failureCodes[f.name]
	if code != "" {
		e.add(code, g, e.shows(f, g))
	}
	costsRate := slices.Contains(slices.Concat(slowsHost, slowsAll), f.name) || f.name == "nvlink-down"
	if e.noNVML && costsRate {
		e.add(report.CodeSlow, g, code != "" && !f.onPair && e.showsInRate(f, g))
	}
	switch {
	case f.name == "acs":
		// It must warn, and it fails beside nodes whose peers are healthy.
		e.add(report.CodeSlow, g, false)
	case slices.Contains(takesAway, f.name) && e.count(g.node, e.isVisible) == 0:
		e.add(report.CodeDriver, g, false)
	case f.name == "slot" && (e.isGuest(g) || e.machine.module):
		// A guest cannot tell a narrow slot from a link that trained narrow, and a module has no slot.
		e.add(report.CodePCIeWidth, g, !e.isGuest(g) && !e.noNVML && e.works(g) && !e.has(g, "pcie-width"))
	case f.name == "slot-gen" && (e.isGuest(g) || e.machine.module):
		e.add(report.CodePCIeGen, g, false)
	case f.name == "split-fabric" && e.isSplitEvenly():
		for _, other := range e.gpus() {
			e.add(code, other, false)
		}
	}
}

// nodesInFabric counts the nodes with a GPU that NVML shows in a clique: those that have strayed, and the others.
func (t *trial) nodesInFabric() (stray, main int) {
	for node := range t.nodes {
		switch {
		case t.count(node, t.isInClique) == 0:
		case t.has(part{node: node}, "split-fabric"):
			stray++
		default:
			main++
		}
	}
	return stray, main
}

// isSplitEvenly reports whether no clique has more nodes than a stray one. The fault then lies between them.
func (t *trial) isSplitEvenly() bool {
	stray, main := t.nodesInFabric()
	return stray > 0 && main <= 1
}

func (t *trial) isInClique(g part) bool { return t.hasLinksUp(g) && !t.has(g, refusesPeers...) }

func (t *trial) hasLinksUp(g part) bool { return t.isOpen(g) && !t.has(g, "nvlink-down") }

func (t *trial) isGuest(g part) bool { return t.machine.guest || t.has(g, "guest") }

func (t *trial) isVisible(g part) bool { return !t.has(g, slices.Concat(stopsDriver, takesAway)...) }

func (t *trial) isOpen(g part) bool {
	lostAtOnce := slices.ContainsFunc(t.faults, func(f injection) bool {
		return f.name == "lost" && f.at == g && f.amount == 0
	})
	return t.isVisible(g) && !t.has(g, keepsClosed...) && !lostAtOnce
}

// works reports whether a GPU gets through all its measurements. A sticky error ends those of its whole node.
func (t *trial) works(g part) bool {
	sticky := t.count(g.node, func(other part) bool { return t.has(other, "sticky") })
	return t.isOpen(g) && !t.has(g, stopsWork...) && sticky == 0
}

const anyNode = -1

// count counts the GPUs of a node, or of all, of which something holds.
func (t *trial) count(node int, holds func(part) bool) int {
	count := 0
	for _, g := range t.gpus() {
		if (node == anyNode || g.node == node) && holds(g) {
			count++
		}
	}
	return count
}

// shows reports whether the hardware gives evidence of a fault, under the fault's own name.
func (t *trial) shows(f injection, g part) bool {
	switch {
	case slices.Contains(stopsDriver, f.name):
		return true
	case f.onPair:
		return t.showsOnPair(f)
	case f.name == "off-bus" || f.name == "missing":
		return t.showsAbsence(f, g)
	case f.name == "hang" || f.name == "lost" || f.name == "sticky":
		stoppers := t.count(g.node, func(other part) bool { return other != g && t.has(other, "sticky") })
		others := append([]string{"sticky"}, stopsWork...)
		others = slices.DeleteFunc(others, func(name string) bool { return name == f.name })
		return t.isVisible(g) && !t.has(g, slices.Concat(keepsClosed, others)...) && stoppers == 0
	case f.name == "corrupt":
		return t.works(g)
	case f.name == "slow":
		return t.showsInRate(f, g)
	case f.name == "link-errors":
		hasAER := !t.isGuest(g) && !t.machine.c2c
		return t.works(g) && (!t.noNVML || hasAER) && !t.has(g, "corrupt")
	}
	return !t.noNVML && t.isOpen(g) && t.showsInNVML(f, g)
}

func (t *trial) showsAbsence(f injection, g part) bool {
	if t.count(g.node, t.isVisible) == 0 || t.has(g, "vfio", "container") {
		return false
	}
	onBus := func(other part) bool { return !t.has(other, "missing") }
	if f.name == "off-bus" {
		return onBus(g)
	}
	hasFullerLike := slices.ContainsFunc(t.gpus(), func(other part) bool {
		return t.isOpen(other) && t.count(other.node, onBus) == t.machine.gpus
	})
	return t.machine.onBoard && hasFullerLike && t.count(g.node, t.isOpen) > 0
}

func (t *trial) showsInNVML(f injection, g part) bool {
	// Under confidential computing a copy blocks, so links cannot be read while it runs.
	seenLoaded := t.works(g) && !t.has(g, "confidential")
	switch f.name {
	case "pcie-width", "pcie-gen":
		isWhole := func(other part) bool { return t.works(other) && !t.has(other, slowsHost...) }
		hasWholeSibling := t.count(anyNode, isWhole) > 0
		return seenLoaded && !t.has(g, "slot", "slot-gen") && (!t.isGuest(g) || hasWholeSibling)
	case "uplink", "uplink-gen":
		return seenLoaded && !t.isGuest(g)
	case "nvlink-down":
		// A bridge with no link up looks like no bridge.
		partner := part{node: g.node, gpu: g.gpu ^ 1}
		return !t.machine.bridged || f.amount < 12 && t.isOpen(partner) && !t.has(g, "no-bridge")
	case "fabric-stuck", "fabric-failed", "fabric-unhealthy":
		return t.hasLinksUp(g)
	case "nvlink-errors":
		carries := func(other part) bool {
			joined := !t.machine.bridged || other.gpu/2 == g.gpu/2
			refused := t.has(other, "no-bridge") || t.has(other, refusesPeers...)
			return joined && t.works(other) && t.hasLinksUp(other) && !refused
		}
		return carries(g) && t.count(g.node, carries) > 1
	case "split-fabric":
		stray, main := t.nodesInFabric()
		return stray+main > 1 && t.count(g.node, t.isInClique) > 0
	case "power-brake":
		return t.works(g)
	}
	return true
}

// mostlyWhole reports whether enough GPUs are healthy to show up the others.
func (t *trial) mostlyWhole() bool {
	spoils := slices.Concat(slowsHost, slowsAll, blursHost, refusesPeers, []string{"nvlink-down", "low-memory", "acs"})
	whole := t.count(anyNode, func(g part) bool { return t.works(g) && !t.has(g, spoils...) })
	return 2*whole > t.count(anyNode, t.isOpen)
}

// showsInRate reports whether the readings alone prove a GPU's fault.
func (t *trial) showsInRate(f injection, g part) bool {
	if !t.works(g) || !t.noNVML && t.has(g, "busy") {
		return false
	}
	hostCounts := !t.isGuest(g) && !t.has(g, blursHost...) && !t.has(g, "low-memory", "pin-limit")
	switch {
	case f.name == "nvlink-down":
		hasPeers := t.count(g.node, func(other part) bool { return t.works(other) && !t.has(other, refusesPeers...) }) > 2
		byModel := f.amount >= 4 && !t.isGuest(g)
		return t.machine.onBoard && hasPeers && !t.has(g, refusesPeers...) && (byModel || f.amount >= 2 && t.mostlyWhole())
	case slices.Contains(slowsHost, f.name):
		return hostCounts && (t.mostlyWhole() || t.machine.c2c && f.amount >= 2)
	}
	hasFloor := !t.noNVML || t.machine.c2c
	return hostCounts && hasFloor || t.mostlyWhole() && !t.has(g, "low-memory")
}

func (t *trial) showsOnPair(f injection) bool {
	for _, g := range []part{f.at, f.peer} {
		pairFaults := 0
		for _, other := range t.faults {
			if other.onPair && t.liesOn(other, g) {
				pairFaults++
			}
		}
		// A fault of the GPU itself takes the blame for its pairs.
		if !t.works(g) || t.has(g, refusesPeers...) || t.has(g, f.name, "corrupt") || pairFaults > 1 {
			return false
		}
		if f.name == "slow" && t.has(g, slices.Concat(slowsAll, slowsHost, []string{"nvlink-down", "acs"})...) {
			return false
		}
	}
	return f.name != "slow" || t.mostlyWhole() && (t.machine.onBoard || !t.noNVML && !t.isGuest(f.at))
}
