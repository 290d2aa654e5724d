package verdict

import (
	"slices"

	"gpubw/bench/report"
)

// A part is something that a low or a failed reading can be blamed on. A parent is to blame if all its children are.
//
//	rack ── a node's GPUs ── GPU
//	        a node's NICs ── the NICs that share one GPU's traffic ── some of them
//	        a node's host
//	switch ── leaf switch
type part struct {
	// where is what a finding about the part names. A switch is in no node, and has its name here.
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

// has reports whether another part is this one, or lies under it.
func (p *part) has(other *part) bool {
	for other != nil && other != p {
		other = other.parent
	}
	return other != nil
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

// namedParts holds the parts that findings blame, with the codes of those findings and the states that they give.
type namedParts struct {
	own map[*part]map[string]state
	// below holds the same for their parents. A reading whose NIC is unknown has all the node's NICs as its end.
	below map[*part]map[string]state
}

func newNamedParts() namedParts {
	return namedParts{own: map[*part]map[string]state{}, below: map[*part]map[string]state{}}
}

func (n namedParts) add(code string, s state, parts ...*part) {
	raise := func(states map[*part]map[string]state, p *part) {
		if states[p] == nil {
			states[p] = map[string]state{}
		}
		states[p][code] = max(states[p][code], s)
	}
	for _, p := range parts {
		raise(n.own, p)
		if p.parent != nil {
			raise(n.below, p.parent)
		}
	}
}

// stateOf returns the worst that a finding says of a part, of one that has it, or of one of its children. If codes are
// given, only their findings count.
func (n namedParts) stateOf(p *part, codes ...string) state {
	worst := notMeasured
	take := func(states map[string]state) {
		for code, s := range states {
			if len(codes) == 0 || slices.Contains(codes, code) {
				worst = max(worst, s)
			}
		}
	}
	take(n.below[p])
	for ; p != nil; p = p.parent {
		take(n.own[p])
	}
	return worst
}

// explain reports whether such a finding gives one of two parts at least a state.
func (n namedParts) explain(ends pair, s state, codes ...string) bool {
	return n.stateOf(ends[sender], codes...) >= s || n.stateOf(ends[receiver], codes...) >= s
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
