package sim

import "slices"

// The root passes an event on only to the ranks that can feel it, or a simulation would grow with the square of the
// job. Clocks go to the root, whose own then goes to all. Flows and memory stay within an island. A burst of messages
// goes to the nodes at its ends.

// islandOf returns a number that is the same for the nodes whose GPUs may share a link or memory.
func (c *Cluster) islandOf(node int) int {
	if c.model.nvlink.fabric {
		return c.rackOf[node]
	}
	return node
}

// news is one rank's piggyback, sorted by whom it concerns.
type news struct {
	node int
	// clock is one encoded event. forIsland holds it too, and the events about flows and memory.
	clock, forIsland []byte
	bursts           []messageBurst
}

func readNews(packed []byte) news {
	var n news
	r := eventReader{rest: packed}
	args := make([]int64, 0, 16)
	for len(r.rest) > 0 {
		e := r.readEvent(args)
		switch e.kind {
		case eventNode:
			n.node = int(e.args[0])
		case eventMessages:
			n.bursts = append(n.bursts, decodeMessageBurst(e.args))
		case eventClock:
			n.clock = e.appendTo(nil)
			fallthrough
		default:
			n.forIsland = e.appendTo(n.forIsland)
		}
	}
	return n
}

// heardOn returns what a node hears of the news, but for its bursts.
func (c *Cluster) heardOn(node int, n news) []byte {
	if c.islandOf(n.node) == c.islandOf(node) {
		return n.forIsland
	}
	return n.clock
}

// Relay implements cluster.Piggyback.
func (m *Machine) Relay(packed [][]byte) [][]byte {
	members := make([]news, len(packed))
	onIsland := map[int][]int{}
	var bursts []messageBurst
	for i := range packed {
		n := readNews(packed[i])
		members[i] = n
		onIsland[m.islandOf(n.node)] = append(onIsland[m.islandOf(n.node)], i)
		bursts = append(bursts, n.bursts...)
		m.Unpack(m.heardOn(m.node, n))
	}
	own := readNews(m.Pack())
	traffic := m.trafficByNode(append(bursts, own.bursts...))
	m.Unpack(traffic[m.node])

	relayed := make([][]byte, len(members))
	for i, to := range members {
		var ofNeighbours []byte
		for _, neighbour := range onIsland[m.islandOf(to.node)] {
			if neighbour != i {
				ofNeighbours = append(ofNeighbours, members[neighbour].forIsland...)
			}
		}
		relayed[i] = slices.Concat(ofNeighbours, m.heardOn(to.node, own), traffic[to.node])
	}
	return relayed
}

// linkLoads counts the job's bursts on each of one burst's links.
type linkLoads [networkLinkKinds]float64

// trafficByNode takes the bursts of the whole job, and returns the events that tell each node of its own.
func (c *Cluster) trafficByNode(bursts []messageBurst) map[int][]byte {
	var counts [networkLinkKinds]map[networkLink]int64
	for kind := range counts {
		counts[kind] = map[networkLink]int64{}
	}
	for _, b := range bursts {
		for kind, link := range c.linksOf(b) {
			counts[kind][link]++
		}
	}
	byNode := map[int][]byte{}
	for _, b := range bursts {
		e := event{kind: eventMessages, args: b.encode()}
		for kind, link := range c.linksOf(b) {
			e.args = append(e.args, counts[kind][link])
		}
		byNode[b.out.node] = e.appendTo(byNode[b.out.node])
		byNode[b.in.node] = e.appendTo(byNode[b.in.node])
	}
	return byNode
}

// hearOfBurst takes one of those events.
func (m *Machine) hearOfBurst(args []int64) {
	b := decodeMessageBurst(args)
	var loads linkLoads
	for kind, count := range args[len(args)-len(loads):] {
		loads[kind] = float64(count)
	}
	m.network.loads[messageBurst{out: b.out, in: b.in}] = loads
	m.addTraffic(b)
}

func (m *Machine) loadsOf(b messageBurst) linkLoads {
	return m.network.loads[messageBurst{out: b.out, in: b.in}]
}
