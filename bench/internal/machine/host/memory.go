package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// FreeBytes returns the memory that this process can have, apart from reserved huge pages. Zero is unknown.
func (s System) FreeBytes() int64 {
	_, free := memorySize(s)
	if free == 0 {
		return 0
	}
	return max(1, min(free, s.memoryLeftInGroups(), s.memoryLeftOnNodes()))
}

// memoryLeftOnNodes heeds a cpuset or a policy that confines the process. It is killed when those nodes are full.
func (s System) memoryLeftOnNodes() int64 {
	nodes := s.confinedTo()
	if nodes == nil {
		return unlimited
	}
	var free int64
	for _, node := range nodes {
		free += field(s.text(nodeFile(node, "meminfo")), "MemFree:", "Active(file):", "Inactive(file):", "SReclaimable:")
	}
	return free << 10
}

// confinedTo lists the NUMA nodes that the process may take memory from. It is nil if it may from all.
func (s System) confinedTo() []int {
	if s.boundTo != nil {
		return s.boundTo
	}
	nodes := s.cpusetNodes()
	if len(nodes) >= len(parseList(s.text(nodesWithMemory))) {
		return nil
	}
	return nodes
}

func (s System) cpusetNodes() []int {
	allowed := wordAfter(s.text("proc/self/status"), "Mems_allowed_list:")
	return parseList(cmp.Or(allowed, s.text(nodesWithMemory)))
}

// A Block is memory outside Go's heap, with every page present.
type Block struct {
	Bytes []byte
	Free  func() error
	// NoReserved is set if it asked for huge pages, and the pools gave none.
	NoReserved report.PoolRefusal
}

// takingFromPools keeps two blocks from each getting half of what one needs.
var takingFromPools sync.Mutex

// Take returns memory on the workers' node, as far as that has any. Where it is matters more than its pages do. So with
// huge it prefers the node's own reserved pages, then transparent ones, and only then another node's reserved pages.
func (w Workers) Take(bytes int64, huge bool) (Block, error) {
	if !huge {
		return w.takeOrdinary(bytes, false)
	}
	pools := w.system.pools()
	if len(pools) == 0 {
		return w.takeOrdinary(bytes, true)
	}
	takingFromPools.Lock()
	defer takingFromPools.Unlock()

	node := w.node
	// A kernel that is built without NUMA has no pools by node.
	if !slices.Contains(w.system.cpusetNodes(), node) || !w.system.exists(nodeFile(node, "hugepages")) {
		node = machine.AnyNode
	}
	block, refusal := w.takeReserved(pools, bytes, node)
	if refusal == "" {
		return block, nil
	}
	block, err := w.takeOrdinary(bytes, true)
	block.NoReserved = refusal
	if errors.Is(err, machine.ErrOutOfMemory) {
		elsewhere, refusal := w.takeReserved(pools, bytes, machine.AnyNode)
		if refusal == "" {
			return elsewhere, nil
		}
	}
	return block, err
}

func (w Workers) takeOrdinary(bytes int64, transparent bool) (Block, error) {
	err := w.system.CheckRoom(bytes)
	if err != nil {
		return Block{}, err
	}
	b, free, err := w.Alloc(bytes, transparent)
	if err != nil {
		return Block{}, err
	}
	anchor(b)
	return Block{Bytes: b, Free: free}, nil
}

// CheckRoom refuses ordinary memory that Linux would grant, and then kill the process for.
func (s System) CheckRoom(bytes int64) error {
	// This is for its page tables, and for the process to go on.
	margin := bytes/64 + 4<<20
	free := s.FreeBytes()
	if free > 0 && bytes+margin > free {
		return fmt.Errorf("%w: %d MiB, for a buffer of %d MiB", machine.ErrOutOfMemory, free>>20, roundUp(bytes, 1<<20)>>20)
	}
	return nil
}

// policyNodes returns the nodes of a policy such as "numactl --membind" sets, or nil. Every line of numa_maps has the
// policy, as in "00400000 bind=static:0-1 file=...". Containers forbid the call that asks for it.
func (s System) policyNodes() []int {
	words := strings.Fields(s.head("proc/self/numa_maps"))
	if len(words) < 2 || !strings.HasPrefix(words[1], "bind") {
		return nil
	}
	_, nodes, _ := strings.Cut(words[1], ":")
	return parseList(nodes)
}
