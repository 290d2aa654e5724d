package machine

// A Movable is host Memory that the system may move to another NUMA node while it is in use. Linux does that to
// pageable memory, and a container may forbid the call that stops it.
type Movable interface {
	// Node returns where it is now, as report.Buffer's NUMA and StrayShare.
	Node() (node *int, strayShare float64)
}
