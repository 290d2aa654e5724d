package host

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
)

// The two versions of control groups name their files differently, so every name is tried in every group.

const unlimited = math.MaxInt64

// groups lists the folders of this process's control groups that may have a controller, and those of their ancestors.
func (s System) groups(controller string) []string {
	var dirs []string
	for line := range strings.Lines(s.text("proc/self/cgroup")) {
		// A line is "ID:controllers:group". Version 2 names no controller.
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if controllers != "" && !slices.Contains(strings.Split(controllers, ","), controller) {
			continue
		}
		root := path.Join("sys/fs/cgroup", controllers)
		for group = path.Clean("/" + group); group != "/"; group = path.Dir(group) {
			dirs = append(dirs, root+group)
		}
		dirs = append(dirs, root)
	}
	return dirs
}

// left returns how far a group's use, read from one file, is below the limit in another.
func (s System) left(limitFile, useFile string, reclaimable int64) int64 {
	limit, isLimited := s.number(limitFile)
	if !isLimited {
		return unlimited
	}
	use, _ := s.number(useFile)
	return max(0, limit-max(0, use-reclaimable))
}

// memoryLeftInGroups returns the memory that the process may still take. Beyond that an allocation is not refused: the
// process is killed or, at memory.high, all but stopped.
func (s System) memoryLeftInGroups() int64 {
	left := int64(unlimited)
	for _, dir := range s.groups("memory") {
		files := dir + "/memory."
		stat := s.text(files + "stat")
		// Shared memory, which the driver's pinned memory is, does not count as a file here.
		cachesV2 := field(stat, "active_file", "inactive_file", "slab_reclaimable")
		kernelV1, _ := s.number(files + "kmem.usage_in_bytes")
		cachesV1 := field(stat, "total_active_file", "total_inactive_file") + kernelV1
		left = min(left,
			s.left(files+"max", files+"current", cachesV2),
			s.left(files+"high", files+"current", cachesV2),
			s.left(files+"limit_in_bytes", files+"usage_in_bytes", cachesV1))
	}
	return left
}

// reservedLeftInGroups returns the bytes that the process may still take in reserved huge pages of one size.
func (s System) reservedLeftInGroups(pageBytes int64) int64 {
	left := s.memoryLeftForReserved()
	for _, dir := range s.groups("hugetlb") {
		touched := dir + "/hugetlb." + sizeName(pageBytes) + "."
		mapped := touched + "rsvd."
		for _, files := range []string{touched, mapped} {
			left = min(left,
				s.left(files+"max", files+"current", 0),
				s.left(files+"limit_in_bytes", files+"usage_in_bytes", 0))
		}
	}
	return left
}

// memoryLeftForReserved is unlimited unless the system counts reserved pages against the limits on memory too.
func (s System) memoryLeftForReserved() int64 {
	if strings.Contains(s.text("proc/self/mounts"), "memory_hugetlb_accounting") {
		return s.memoryLeftInGroups()
	}
	return unlimited
}

// sizeName returns what control groups call a size of page.
func sizeName(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%dGB", bytes>>30)
	case bytes >= 1<<20:
		return fmt.Sprintf("%dMB", bytes>>20)
	}
	return fmt.Sprintf("%dKB", bytes>>10)
}
