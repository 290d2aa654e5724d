package host

import (
	"cmp"
	"fmt"
	"math/bits"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gpubw/bench/internal/machine"
)

// This returns the running system.
func This() System { return this() }

// this reads the CPUs and the memory policy once. A worker may land on the main thread, which Go never ends, and change
// them for good.
var this = sync.OnceValue(func() System {
	s := System{Root: os.DirFS("/")}
	s.boundTo = s.policyNodes()
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &set); err != nil {
		s.Allowed = parseList(cmp.Or(s.text("sys/devices/system/cpu/online"), "0"))
		return s
	}
	for cpu := 0; len(s.Allowed) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			s.Allowed = append(s.Allowed, cpu)
		}
	}
	return s
})

func memorySize(s System) (total, free int64) {
	info := s.text("proc/meminfo")
	free = field(info, "MemAvailable:")
	const neverOvercommit = "2"
	if s.text("proc/sys/vm/overcommit_memory") == neverOvercommit {
		free = min(free, max(1, field(info, "CommitLimit:")-field(info, "Committed_AS:")))
	}
	return field(info, "MemTotal:") << 10, free << 10
}

// Pause sleeps for a time that may be far below the millisecond to which Go's timers round.
func Pause(d time.Duration) {
	t := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&t, nil)
}

// confine keeps the calling thread to some CPUs and has its new pages come from
// a node. A container may refuse either; Locate tells what came of it.
func confine(cpus []int, node int) {
	if len(cpus) > 0 {
		var set unix.CPUSet
		for _, cpu := range cpus {
			set.Set(cpu)
		}
		_ = unix.SchedSetaffinity(0, &set)
	}
	if node >= 0 {
		var set unix.CPUSet
		set.Set(node)
		// A preference, because a binding would have the kernel kill for memory when the node is full.
		_ = unix.SetMemPolicy(unix.MPOL_PREFERRED, &set)
	}
}

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	anonymous = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
)

// reserve maps memory that nothing has touched. With huge, it asks for transparent huge pages.
func (s System) reserve(bytes int64, huge bool) (b []byte, free func() error, err error) {
	if !huge {
		return mapAligned(bytes, int64(os.Getpagesize()))
	}
	page, ok := s.number("sys/kernel/mm/transparent_hugepage/hpage_pmd_size")
	if !ok {
		page = int64(os.Getpagesize())
	}
	b, free, err = mapAligned(bytes, page)
	if err != nil {
		return nil, nil, err
	}
	// This is refused where they are off; the report then says so.
	_ = unix.Madvise(b[:roundUp(bytes, page)], unix.MADV_HUGEPAGE)
	return b, free, nil
}

// mapAligned maps whole pages of that size. The margins around them allow the alignment. They stay
// inaccessible, so that the kernel does not merge the mapping with a neighbour and report the two as one.
func mapAligned(bytes, page int64) (b []byte, free func() error, err error) {
	size := roundUp(bytes, page)
	whole, err := unix.Mmap(-1, 0, int(size+2*page), unix.PROT_NONE, anonymous)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: mmap: %w", machine.ErrOutOfMemory, err)
	}
	skip := page - int64(addressOf(whole))%page
	b = whole[skip : skip+size : skip+size]
	if err := unix.Mprotect(b, readWrite); err != nil {
		_ = unix.Munmap(whole)
		return nil, nil, fmt.Errorf("%w: mprotect: %w", machine.ErrOutOfMemory, err)
	}
	return b[:bytes], func() error { return unix.Munmap(whole) }, nil
}

// anchor keeps b's pages on their NUMA nodes. Unless a mapping has a policy of its own, the kernel moves its pages to
// the CPUs that use them. A container may refuse; Locate tells what came of it.
func anchor(b []byte) {
	_, _, _ = unix.Syscall6(unix.SYS_MBIND, uintptr(addressOf(b)), uintptr(cap(b)), unix.MPOL_LOCAL, 0, 0, 0)
}

// mapReserved maps reserved huge pages of that size, and touches none.
func mapReserved(bytes, page int64) (Block, error) {
	flags := anonymous | unix.MAP_HUGETLB | bits.TrailingZeros64(uint64(page))<<unix.MAP_HUGE_SHIFT
	whole, err := unix.Mmap(-1, 0, int(roundUp(bytes, page)), readWrite, flags)
	if err != nil {
		return Block{}, err
	}
	return Block{Bytes: whole[:bytes], Free: func() error { return unix.Munmap(whole) }}, nil
}

// touch has the kernel write to the first byte of b. Where it refuses a huge page, a write of our own would get SIGBUS,
// and this gets an error. MADV_POPULATE_WRITE does the same, but only from Linux 5.14 on.
func touch(b []byte) error {
	_, err := unix.Getrandom(b[:1], 0)
	return err
}
