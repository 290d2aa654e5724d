package host

import (
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"gpubw/bench/report"
)

// A System reads /sys and /proc. Where a file is missing, as all are on
// Windows, the fact stays unknown.
type System struct {
	// Root is the file system from "/".
	Root fs.FS
	// Allowed lists the CPUs that this process may run on.
	Allowed []int
	// boundTo lists the NUMA nodes that the process's memory policy confines it to, if it has such a policy.
	boundTo []int
	// NoNUMA says why this system's NUMA nodes are unknown, if it may have several.
	NoNUMA string
	// registryHasNVIDIA is true when Windows's registry lists an NVIDIA device.
	registryHasNVIDIA bool
}

func (s System) text(name string) string {
	b, _ := fs.ReadFile(s.Root, name)
	return strings.TrimSpace(string(b))
}

// head returns the start of a file that takes the kernel long to write in full.
func (s System) head(name string) string {
	f, err := s.Root.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	b, _ := io.ReadAll(io.LimitReader(f, 8<<10))
	return string(b)
}

func (s System) number(name string) (int64, bool) {
	n, err := strconv.ParseInt(s.text(name), 10, 64)
	return n, err == nil
}

func (s System) glob(pattern string) []string {
	names, _ := fs.Glob(s.Root, pattern)
	return names
}

// wordAfter returns the value of a key in a file such as meminfo; "" if absent.
func wordAfter(text, key string) string {
	words := strings.Fields(text)
	i := slices.Index(words, key)
	if i < 0 || i+1 == len(words) {
		return ""
	}
	return words[i+1]
}

// field adds up the numbers after some keys. One that is absent counts as zero.
func field(text string, keys ...string) int64 {
	var sum int64
	for _, key := range keys {
		n, _ := strconv.ParseInt(wordAfter(text, key), 10, 64)
		sum += n
	}
	return sum
}

// parseList reads a list of CPUs or nodes, such as "0-3,8".
func parseList(text string) []int {
	const maxLength = 1 << 16
	var list []int
	for part := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		from, fromErr := strconv.Atoi(first)
		to, toErr := strconv.Atoi(last)
		if fromErr != nil || toErr != nil {
			continue
		}
		for i := from; i <= to && len(list) < maxLength; i++ {
			list = append(list, i)
		}
	}
	return list
}

// BootID differs between machines, and is the same for all processes of one.
func (s System) BootID() string { return s.text("proc/sys/kernel/random/boot_id") }

// Kernel returns the kernel's release.
func (s System) Kernel() string { return s.text("proc/sys/kernel/osrelease") }

const nodesWithMemory = "sys/devices/system/node/has_memory"

func nodeFile(node int, name string) string {
	return "sys/devices/system/node/node" + strconv.Itoa(node) + "/" + name
}

// CPUs lists the allowed CPUs of a NUMA node. A system that shows no nodes is one node.
func (s System) CPUs(node int) []int {
	if s.text("sys/devices/system/node/online") == "" {
		return s.Allowed
	}
	return slices.DeleteFunc(parseList(s.text(nodeFile(node, "cpulist"))), func(cpu int) bool {
		return !slices.Contains(s.Allowed, cpu)
	})
}

// NUMA lists the NUMA nodes.
func (s System) NUMA() []report.NUMANode {
	var nodes []report.NUMANode
	for _, i := range parseList(s.text("sys/devices/system/node/online")) {
		nodes = append(nodes, report.NUMANode{
			Index:       i,
			CPUs:        len(parseList(s.text(nodeFile(i, "cpulist")))),
			AllowedCPUs: len(s.CPUs(i)),
			MemoryBytes: field(s.text(nodeFile(i, "meminfo")), "MemTotal:") << 10,
		})
	}
	if nodes == nil {
		total, _ := memorySize(s)
		nodes = []report.NUMANode{{CPUs: len(s.Allowed), AllowedCPUs: len(s.Allowed), MemoryBytes: total}}
	}
	return nodes
}

// nearestMemory returns a NUMA node itself if it has memory, and otherwise the nearest one that has.
func (s System) nearestMemory(node int) int {
	withMemory := parseList(s.text(nodesWithMemory))
	// There is one distance for each node that is online, in their order.
	online := parseList(s.text("sys/devices/system/node/online"))
	distances := strings.Fields(s.text(nodeFile(node, "distance")))
	if slices.Contains(withMemory, node) || len(distances) != len(online) {
		return node
	}
	nearest := node
	least := math.MaxInt
	for i, other := range online {
		distance, _ := strconv.Atoi(distances[i])
		if slices.Contains(withMemory, other) && distance < least {
			nearest = other
			least = distance
		}
	}
	return nearest
}

// CacheBytes returns the most last-level cache that the CPUs of one NUMA node have together.
func (s System) CacheBytes() int64 {
	var most int64
	for _, cpus := range s.glob("sys/devices/system/node/node*/cpulist") {
		most = max(most, s.cacheOf(parseList(s.text(cpus))))
	}
	// A kernel that is built without NUMA shows no nodes.
	if most == 0 {
		return s.cacheOf(s.Allowed)
	}
	return most
}

func (s System) cacheOf(cpus []int) int64 {
	var total int64
	counted := map[int]bool{}
	for _, cpu := range cpus {
		if counted[cpu] {
			continue
		}
		levels := s.glob("sys/devices/system/cpu/cpu" + strconv.Itoa(cpu) + "/cache/index*")
		if len(levels) == 0 {
			continue
		}
		last := levels[len(levels)-1]
		kib, _ := strconv.ParseInt(strings.TrimSuffix(s.text(last+"/size"), "K"), 10, 64)
		total += kib << 10
		for _, sharer := range parseList(s.text(last + "/shared_cpu_list")) {
			counted[sharer] = true
		}
	}
	return total
}
