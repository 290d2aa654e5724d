package sim

// A networkLink is something that bursts share.
type networkLink struct {
	kind networkLinkKind
	at   port
}

type networkLinkKind int

const (
	outOfNIC networkLinkKind = iota
	intoNIC
	// railSwitches are all those of a rail, and belong to no node.
	railSwitches
	networkLinkKinds
)

// linksOf lists what a burst crosses, by kind.
func (*Cluster) linksOf(b messageBurst) [networkLinkKinds]networkLink {
	return [...]networkLink{
		outOfNIC:     {kind: outOfNIC, at: b.out},
		intoNIC:      {kind: intoNIC, at: b.in},
		railSwitches: {kind: railSwitches, at: port{node: none, nic: b.in.nic}},
	}
}
