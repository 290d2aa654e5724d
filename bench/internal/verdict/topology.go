package verdict

import (
	"cmp"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// A topology is a report's nodes and their parts, indexed for looking up places.
type topology struct {
	// nodes and gpus are in the report's order.
	nodes   []report.Node
	gpus    []*gpu
	byName  map[string]*report.Node
	gpusOf  map[*report.Node][]*gpu
	partsOf map[*report.Node]nodeParts
	// gpuAt has no entry for a place that is not one GPU which the run used.
	gpuAt map[report.Place]*gpu

	// usualNICs holds the NICs that carry the network cells of a GPU, or of a node's host memory.
	usualNICs map[report.Place][]*report.NIC
	nicParts  map[nicSet]*part
	// railOf holds the part that a NIC makes with the others of its GPU.
	railOf map[*report.NIC]*part
	// leafOf has no entry for a node that names no switch.
	leafOf map[*report.Node]*part
}

// A gpu is a GPU that knows where it is.
type gpu struct {
	*report.GPU
	node  *report.Node
	place report.Place
	// part is nil if the run did not use the GPU, and knows only what it shows without a load.
	part *part
	// product is shared by all the report's GPUs of one name.
	product *product
	links   ownLinks
	// failed holds the links that a finding fails.
	failed linkSet
	// routes is equal for two GPUs if they reach as many peers by each route.
	routes string
	// nics lists the RDMA NICs beside it that are up. nicUsers counts the GPUs that may use them, itself among them.
	nics     []*report.NIC
	nicUsers int
}

func (g *gpu) isUsed() bool { return g.part != nil }

// A product is what is known of all the GPUs of one name: their model, and the most that any of them has.
type product struct {
	*model
	hostReference, peerReference *reference

	gen, width, mostNVLinks   int
	mostLinkRate, mostC2CRate float64
	// onSwitch is true if one of them has an NVLink to an NVSwitch.
	onSwitch bool
}

func newProduct(name string) *product {
	m := modelOf(name)
	return &product{model: m, hostReference: m.hostReference(), peerReference: m.peerReference()}
}

func (p *product) add(g *gpu) {
	gen, width := trainedPCIe(g)
	p.gen = max(p.gen, gen)
	p.width = max(p.width, width)
	p.mostC2CRate = max(p.mostC2CRate, g.C2CRate)
	if g.NVLink != nil {
		p.mostNVLinks = max(p.mostNVLinks, g.NVLink.Active, g.NVLink.MostActive)
		p.mostLinkRate = max(p.mostLinkRate, g.NVLink.LinkRate)
		p.onSwitch = p.onSwitch || g.NVLink.ToSwitch > 0
	}
}

// newTopology indexes the nodes. The tests show which NICs are in use, and whether a node's account of its PCIe hops
// can be believed.
func newTopology(nodes []report.Node, tests []report.Test) *topology {
	top := &topology{
		nodes:     nodes,
		byName:    map[string]*report.Node{},
		gpusOf:    map[*report.Node][]*gpu{},
		partsOf:   map[*report.Node]nodeParts{},
		gpuAt:     map[report.Place]*gpu{},
		usualNICs: map[report.Place][]*report.NIC{},
		nicParts:  map[nicSet]*part{},
		railOf:    map[*report.NIC]*part{},
		leafOf:    map[*report.Node]*part{},
	}
	products := map[string]*product{}
	for i := range nodes {
		top.addNode(&nodes[i], products)
	}
	invented := top.inventedHops(tests)
	for _, g := range top.gpus {
		g.links = linksOf(g, invented[g.node])
	}
	top.addRacks()
	top.addRails(tests)
	top.addSwitches()
	return top
}

func (top *topology) addNode(n *report.Node, products map[string]*product) {
	parts := nodeParts{gpus: newPart(placeOf(n)), nics: newPart(placeOf(n)), host: newPart(placeOf(n))}
	top.byName[nameOf(n)] = n
	top.partsOf[n] = parts
	add := func(described *report.GPU, index int) *gpu {
		if products[described.Name] == nil {
			products[described.Name] = newProduct(described.Name)
		}
		g := &gpu{
			GPU:     described,
			node:    n,
			place:   report.At(nameOf(n), report.PartGPU, index),
			product: products[described.Name],
			routes:  routesKey(described.Peers),
		}
		g.product.add(g)
		top.gpus = append(top.gpus, g)
		top.gpusOf[n] = append(top.gpusOf[n], g)
		return g
	}
	for i := range n.GPUs {
		g := add(&n.GPUs[i], n.GPUs[i].Index)
		g.part = newPart(g.place)
		parts.gpus.addChild(g.part)
		top.gpuAt[g.place] = g
	}
	for _, untested := range n.Untested {
		if untested.State != nil {
			add(untested.State, untested.Index)
		}
	}
}

// partAt returns the GPU at a place, or else the host of the place's node.
func (top *topology) partAt(p report.Place) *part {
	if g, ok := top.gpuAt[p]; ok {
		return g.part
	}
	return cmp.Or(top.partsOf[top.byName[p.Node()]].host, newPart(p))
}

func routesKey(peers []report.Peer) string {
	var routes []string
	for _, p := range peers {
		if p.Access {
			routes = append(routes, string(p.Route))
		}
	}
	slices.Sort(routes)
	return strings.Join(routes, " ")
}

// hostEnd returns the GPU of a cell between one GPU and host memory, and nil for any other cell.
func (top *topology) hostEnd(c *report.Cell) *gpu {
	switch {
	case c.Src.Part() == report.PartHost:
		return top.gpuAt[c.Dst]
	case c.Dst.Part() == report.PartHost:
		return top.gpuAt[c.Src]
	}
	return nil
}

// isModule reports whether the GPU is mounted on a baseboard, and so has no slot, riser or bridge.
func (g *gpu) isModule() bool {
	if g.Board != nil && g.Board.Form != "" {
		return g.Board.Form == report.FormModule
	}
	return g.product.wiring >= meshed || g.C2CRate > 0
}

// isInDesktop reports whether the host's memory may be too slow to fill the GPU's link. The floors assume a server's.
func (g *gpu) isInDesktop() bool {
	if geForce.MatchString(g.Name) {
		return true
	}
	numa := g.node.NUMA
	hasSmallCPU := len(numa) == 1 && numa[0].CPUs <= mostDesktopCPUs
	return hasSmallCPU && !g.isModule() && presentGPUs(g.node) <= mostDesktopGPUs
}

// pathIsHidden reports whether switches or sockets that the node does not show may lie between the GPU and the host.
func (g *gpu) pathIsHidden() bool { return g.node.Guest || g.PCIe != nil && g.PCIe.SlotUnseen }

func placesOf(gpus []*gpu) []report.Place {
	places := make([]report.Place, len(gpus))
	for i, g := range gpus {
		places[i] = g.place
	}
	return places
}

func nameOf(n *report.Node) string { return cmp.Or(n.Name, n.Hostname) }

func placeOf(n *report.Node) report.Place { return report.Place(nameOf(n)) }

// nodeOf returns the place of the whole node that p is on.
func nodeOf(p report.Place) report.Place { return report.Place(p.Node()) }

// isAmong reports whether the places have a place, or its node.
func isAmong(p report.Place, places []report.Place) bool {
	return slices.Contains(places, p) || slices.Contains(places, nodeOf(p))
}
