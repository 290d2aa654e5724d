package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// faultSlowRack slows the NVLink fabric of the node's whole rack, and the inventory shows no reason.
var faultSlowRack = defineFault(faultKind{
	name:   "slow-rack",
	target: onNode,
	amount: numberKey("factor", 0.88, bounds{low: 0.01, high: 1}),
	check:  needsFabric,
})

// parseRacks reads the nodes of a cluster: N, NxRACKS, or N+M+... for racks of unequal size. It returns each
// node's rack.
func parseRacks(text string, m *model) ([]int, error) {
	count := func(digits string) int {
		n, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return 0
		}
		return int(n)
	}
	var sizes []int
	for term := range strings.SplitSeq(text, "+") {
		nodes, racks, repeated := strings.Cut(term, "x")
		if count(nodes) < 1 || count(nodes) > maxNodes {
			return nil, fmt.Errorf("the number of nodes must be from 1 to %d, as in %s:4", maxNodes, m.name)
		}
		if repeated && count(racks) < 1 {
			return nil, fmt.Errorf("%q is no number of racks: give 1 or more, as in gb200:18x2", racks)
		}
		sizes = append(sizes, slices.Repeat([]int{count(nodes)}, max(1, count(racks)))...)
	}
	var rackOf []int
	for rack, size := range sizes {
		if len(rackOf)+size > maxNodes {
			return nil, fmt.Errorf("the racks have more than %d nodes in all", maxNodes)
		}
		rackOf = append(rackOf, slices.Repeat([]int{rack}, size)...)
	}
	return rackOf, nil
}

// domainOf returns a node's NVLink domain, as cluster UUID and clique. Only nodes of one domain can map each other's
// memory.
func (c *Cluster) domainOf(node int) string {
	clique := 1
	if c.has(faultSplitFabric, nodeLocation(node)) {
		clique += 1 + node
	}
	return fmt.Sprintf("5131a7ed%024x.%d", c.rackOf[node], clique)
}

// rackSpeed returns the fraction of its rate that the fabric of a node's rack has.
func (c *Cluster) rackSpeed(node int) float64 {
	for _, f := range c.faults {
		if f.kind == faultSlowRack && c.rackOf[f.node] == c.rackOf[node] {
			return f.amount
		}
	}
	return 1
}
