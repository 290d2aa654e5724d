package verdict

import (
	"slices"

	"gpubw/bench/report"
)

// A part is something that a low or a failed reading can be blamed on. A parent is to blame if all its children are.
//
//	rack ── a node's GPUs ── GPU
//	        a node's NICs ── NIC, or the NICs that share one GPU's traffic
//	        a node's host
type part struct {
	// where is what a finding about the part names.
	where    []report.Place
	parent   *part
	children []*part
	// nics is set if the part is one or more NICs, and rack if it is a rack.
	nics []*report.NIC
	rack string
}

func newPart(where ...report.Place) *part { return &part{where: where} }

func (p *part) addChild(child *part) {
	child.parent = p
	if !slices.Contains(p.children, child) {
		p.children = append(p.children, child)
	}
}

// nodeParts are the parts that each stand for a whole node.
type nodeParts struct{ gpus, nics, host *part }

// A pair is the part that sends and the part that receives. If only one part can be at fault, it is both.
type pair [2]*part

// The indices of a pair.
const (
	sender   = 0
	receiver = 1
)

func (p pair) isOnePart() bool { return p[sender] == p[receiver] }

// liftedParts returns a function that gives the largest part which has a given one, and has nothing but given ones.
func liftedParts(given []*part) func(*part) *part {
	isWhole := map[*part]bool{}
	for _, p := range given {
		isWhole[p] = true
	}
	isMissing := func(child *part) bool { return !isWhole[child] }
	for _, p := range given {
		for above := p.parent; above != nil && !isWhole[above]; above = above.parent {
			if len(above.children) < 2 || slices.ContainsFunc(above.children, isMissing) {
				break
			}
			isWhole[above] = true
		}
	}
	return func(p *part) *part {
		for isWhole[p.parent] {
			p = p.parent
		}
		return p
	}
}

// namedParts holds the parts that findings blame, each with the worst state that they give it.
type namedParts struct {
	own map[*part]state
	// below holds the same for their parents. A reading whose NIC is unknown has all the node's NICs as its end.
	below map[*part]state
}

func (n *namedParts) add(s state, parts ...*part) {
	for _, p := range parts {
		n.own[p] = max(n.own[p], s)
		n.below[p.parent] = max(n.below[p.parent], s)
	}
}

// stateOf returns the worst that a finding says of a part, of one that has it, or of one of its children.
func (n *namedParts) stateOf(p *part) state {
	worst := n.below[p]
	for ; p != nil; p = p.parent {
		worst = max(worst, n.own[p])
	}
	return worst
}

// explain reports whether a finding of at least that state names one of the two parts.
func (n *namedParts) explain(ends pair, s state) bool {
	return n.stateOf(ends[sender]) >= s || n.stateOf(ends[receiver]) >= s
}

// components groups the parts that pairs join, directly or through others.
type components map[*part]*part

// of returns the one part that stands for a part's component.
func (c components) of(p *part) *part {
	next, ok := c[p]
	if !ok {
		return p
	}
	c[p] = c.of(next)
	return c[p]
}

func (c components) join(a, b *part) {
	first := c.of(a)
	second := c.of(b)
	if first != second {
		c[second] = first
	}
}
