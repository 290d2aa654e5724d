package host

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// HugePages says what huge pages the system offers this process; nil if it says nothing.
func (s System) HugePages() *report.HugePages {
	if s.text("proc/meminfo") == "" {
		return nil
	}
	var free int64
	for _, p := range s.pools() {
		free += min(p.freeOn(s.confinedTo()), p.allowed())
	}
	limit := s.memoryLeftForReserved()
	return &report.HugePages{
		Transparent: s.transparentMode(),
		FreeBytes:   min(free, limit),
		SharedLimit: free > 0 && free+s.FreeBytes() > limit,
	}
}

func (s System) transparentMode() string {
	// A parent can turn them off for its children alone.
	if wordAfter(s.text("proc/self/status"), "THP_enabled:") == "0" {
		return "never"
	}
	_, chosen, _ := strings.Cut(s.text("sys/kernel/mm/transparent_hugepage/enabled"), "[")
	chosen, _, _ = strings.Cut(chosen, "]")
	return chosen
}

// A pool is the reserved huge pages of one size.
type pool struct {
	system System
	// folder is what both the system and each NUMA node call it, such as hugepages-2048kB.
	folder    string
	pageBytes int64
}

// pools lists those that have pages, free or not, or that may get some.
func (s System) pools() []pool {
	var pools []pool
	for _, dir := range s.glob("sys/kernel/mm/hugepages/*") {
		p := pool{system: s, folder: path.Base(dir)}
		_, _ = fmt.Sscanf(p.folder, "hugepages-%dkB", &p.pageBytes)
		p.pageBytes <<= 10
		if p.bytesIn("nr_hugepages") > 0 || p.grows() {
			pools = append(pools, p)
		}
	}
	return pools
}

func (p pool) bytesIn(file string) int64 {
	pages, _ := p.system.number("sys/kernel/mm/hugepages/" + p.folder + "/" + file)
	return pages * p.pageBytes
}

// grows reports whether the kernel adds pages on demand, out of ordinary memory.
func (p pool) grows() bool { return p.bytesIn("nr_overcommit_hugepages") > 0 }

// freeOn returns the bytes that are free on some NUMA nodes, or with nil on all.
func (p pool) freeOn(nodes []int) int64 {
	// Pages that some process has mapped count as free until it touches them.
	unclaimed := max(0, p.bytesIn("free_hugepages")-p.bytesIn("resv_hugepages"))
	if nodes == nil {
		return unclaimed
	}
	var onNodes int64
	for _, node := range nodes {
		pages, _ := p.system.number(nodeFile(node, "hugepages/"+p.folder+"/free_hugepages"))
		onNodes += pages * p.pageBytes
	}
	return min(unclaimed, onNodes)
}

// allowed returns the bytes, in whole pages, that the process's control groups let it take.
func (p pool) allowed() int64 {
	return p.system.reservedLeftInGroups(p.pageBytes) / p.pageBytes * p.pageBytes
}

// takeReserved returns a block from one pool and one NUMA node, or else says why not. It tries first the pool that
// wastes least, and of equals the one with the larger pages.
func (w Workers) takeReserved(pools []pool, bytes int64, node int) (Block, report.PoolRefusal) {
	slices.SortFunc(pools, func(a, b pool) int {
		waste := cmp.Compare(roundUp(bytes, a.pageBytes), roundUp(bytes, b.pageBytes))
		return cmp.Or(waste, cmp.Compare(b.pageBytes, a.pageBytes))
	})
	var first report.PoolRefusal
	for _, p := range pools {
		block, refusal := w.takeFrom(p, bytes, node)
		if refusal == "" {
			return block, ""
		}
		first = cmp.Or(first, refusal)
	}
	return Block{}, first
}

func (w Workers) takeFrom(p pool, bytes int64, node int) (Block, report.PoolRefusal) {
	nodes := w.system.confinedTo()
	if node != machine.AnyNode {
		nodes = []int{node}
	}
	switch {
	case bytes > p.allowed():
		return Block{}, report.PoolLimited
	case bytes > p.freeOn(nodes) && !p.grows():
		return Block{}, report.PoolShort
	}
	var (
		block Block
		err   error
	)
	// A pool grows on the node of the thread that maps it.
	w.Do(func() { block, err = mapReserved(bytes, p.pageBytes) })
	if err != nil {
		return Block{}, report.PoolShort
	}
	// The mapping has set its pages aside, so only a limit can refuse them: one of a group that a container cannot see.
	if !w.touchAll(block.Bytes, p.pageBytes) {
		_ = block.Free()
		return Block{}, report.PoolLimited
	}
	// Another process may have emptied the node's pool meanwhile. The kernel then goes on to the next node's.
	landed := report.Buffer{Wanted: &node}
	landed.NUMA, landed.StrayShare = w.system.NodeOf(block.Bytes)
	if node != machine.AnyNode && landed.IsMisplaced() {
		_ = block.Free()
		return Block{}, report.PoolShort
	}
	return block, ""
}

// touchAll reports whether the kernel has given b all its pages.
func (w Workers) touchAll(b []byte, pageBytes int64) bool {
	var refused atomic.Bool
	w.split(int64(len(b)), func(from, to int64) {
		for at := roundUp(from, pageBytes); at < to && !refused.Load(); at += pageBytes {
			if touch(b[at:]) != nil {
				refused.Store(true)
			}
		}
	})
	return !refused.Load()
}
