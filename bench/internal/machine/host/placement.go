package host

import (
	"bufio"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gpubw/bench/report"
)

// The two files that tell where memory is need none of the calls that containers forbid. Both tell of whole mappings.

// Locate asks the kernel where b is: on which NUMA nodes, and in what pages.
func (s System) Locate(b []byte) report.Buffer {
	buffer := report.Buffer{Bytes: int64(len(b))}
	buffer.NUMA, buffer.StrayShare = s.NodeOf(b)
	smaps, err := s.Root.Open("proc/self/smaps")
	if err != nil {
		return buffer
	}
	defer smaps.Close()
	buffer.HugeShare, buffer.ReservedPageBytes = hugePagesIn(smapsEntry(smaps, addressOf(b)))
	return buffer
}

// hugePagesIn returns a mapping's share of huge pages, and their size if they are reserved ones.
func hugePagesIn(smapsEntry string) (share *float64, reservedPageBytes int64) {
	size := field(smapsEntry, "Size:")
	if size <= 0 {
		return nil, 0
	}
	transparent := field(smapsEntry, "AnonHugePages:", "ShmemPmdMapped:")
	reserved := field(smapsEntry, "Private_Hugetlb:", "Shared_Hugetlb:")
	if reserved > 0 {
		reservedPageBytes = field(smapsEntry, "KernelPageSize:") << 10
	}
	return new(min(1, max(0, float64(transparent+reserved)/float64(size)))), reservedPageBytes
}

// smapsEntry returns the lines below the header of the mapping that holds an address. A header starts with "FROM-TO".
func smapsEntry(smaps io.Reader, address uint64) string {
	var entry strings.Builder
	inside := false
	lines := bufio.NewScanner(smaps)
	for lines.Scan() {
		first, _, _ := strings.Cut(lines.Text(), " ")
		from, to, isHeader := strings.Cut(first, "-")
		switch {
		case isHeader && inside:
			return entry.String()
		case isHeader:
			start, startErr := strconv.ParseUint(from, 16, 64)
			end, endErr := strconv.ParseUint(to, 16, 64)
			inside = startErr == nil && endErr == nil && start <= address && address < end
		case inside:
			entry.WriteString(lines.Text() + "\n")
		}
	}
	return entry.String()
}

// A residence holds a buffer's bytes on each NUMA node. It is empty if they are unknown.
type residence map[int]int64

// NodeOf returns the NUMA node that has most of b, or nil, and the share of b that other nodes have.
func (s System) NodeOf(b []byte) (node *int, strayShare float64) {
	numaMaps, err := s.Root.Open("proc/self/numa_maps")
	if err != nil {
		return nil, 0
	}
	defer numaMaps.Close()
	return readResidence(numaMaps, addressOf(b), int64(len(b))).mainNode()
}

// readResidence adds up the mappings that a buffer lies in.
func readResidence(numaMaps io.Reader, address uint64, bytes int64) residence {
	r := residence{}
	// A driver rounds its allocations up to this.
	pageBytes := int64(2 << 20)
	for _, words := range numaMapsEntries(numaMaps, address, address+uint64(bytes)) {
		values := map[string]int64{}
		for _, word := range words {
			key, value, _ := strings.Cut(word, "=")
			number, _ := strconv.ParseUint(value, 10, 32)
			values[key] = int64(number)
		}
		mappingPage := values["kernelpagesize_kB"] << 10
		pageBytes = max(pageBytes, mappingPage)
		for key, pages := range values {
			// "N1=2000" is 2000 pages on node 1.
			digits, isNode := strings.CutPrefix(key, "N")
			node, err := strconv.ParseUint(digits, 10, 16)
			if isNode && err == nil && pages*mappingPage > 0 {
				r[int(node)] += pages * mappingPage
			}
		}
	}
	// The kernel may have merged a driver's mapping with its neighbour's. Nothing then says whose pages are where.
	if len(r) > 1 && r.total() > roundUp(bytes, pageBytes) {
		return nil
	}
	return r
}

// numaMapsEntries returns the words of each mapping that has some of the addresses in [from, to).
func numaMapsEntries(numaMaps io.Reader, from, to uint64) [][]string {
	var entries [][]string
	lines := bufio.NewScanner(numaMaps)
	for lines.Scan() {
		first, rest, _ := strings.Cut(lines.Text(), " ")
		start, err := strconv.ParseUint(first, 16, 64)
		if err != nil || start >= to {
			break
		}
		// A line gives no end, so a mapping counts until one starts nearer to the first address.
		if start <= from {
			entries = nil
		}
		entries = append(entries, strings.Fields(rest))
	}
	return entries
}

func (r residence) total() int64 {
	var total int64
	for _, bytes := range r {
		total += bytes
	}
	return total
}

// leastStrayShare is the least part of a buffer that could change a reading by being on another node.
const leastStrayShare = 0.01

func (r residence) mainNode() (node *int, strayShare float64) {
	for _, n := range slices.Sorted(maps.Keys(r)) {
		if node == nil || r[n] > r[*node] {
			node = &n
		}
	}
	if node == nil {
		return nil, 0
	}
	strayShare = 1 - float64(r[*node])/float64(r.total())
	if strayShare < leastStrayShare {
		return node, 0
	}
	return node, strayShare
}
