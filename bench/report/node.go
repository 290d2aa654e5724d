package report

import (
	"cmp"
	"strings"
)

// A Node is one machine.
type Node struct {
	// Name is how places refer to the node: its hostname, followed by "#2",
	// "#3" and so on where several nodes have the same one.
	Name     string `json:"name,omitempty"`
	Hostname string `json:"hostname"`
	// Verdict is that on this node alone. A fault of a link between two nodes counts against both.
	Verdict Verdict `json:"verdict,omitempty"`
	// PartVerdicts holds the verdict on each selected GPU, and on each NIC that a finding warns of or fails. Its keys
	// are names such as gpu3 and nic6.
	PartVerdicts map[string]Verdict `json:"part_verdicts,omitempty"`
	// ChassisSerial identifies the machine for a return. Linux shows it only to root.
	ChassisSerial string `json:"chassis_serial,omitempty"`
	// Ranks lists the processes of the job that ran here.
	Ranks         []int  `json:"ranks,omitempty"`
	OS            string `json:"os,omitempty"`
	DriverVersion string `json:"driver_version,omitempty"`
	// CUDAVersion is the newest CUDA that the driver supports, as 1000*major + 10*minor.
	CUDAVersion int `json:"cuda_version,omitempty"`
	// Problem says why no GPU of this node could be used.
	Problem *Problem `json:"problem,omitempty"`
	// GPUs lists exactly the GPUs that were used.
	GPUs []GPU `json:"gpus"`
	// Untested lists the GPUs that were selected and could not be used.
	Untested []UntestedGPU `json:"untested_gpus,omitempty"`
	// Bus lists all of NVIDIA's devices in the node, whether or not this run could use them.
	Bus *Bus `json:"bus,omitempty"`
	// LacksDevices lists the GPU indices that --devices names, that other nodes have, and that this one does not.
	LacksDevices []int `json:"lacks_devices,omitempty"`
	// Guest is true in a virtual machine, where the PCIe path and the NUMA nodes may be hidden or invented.
	Guest bool       `json:"guest,omitempty"`
	NUMA  []NUMANode `json:"numa,omitempty"`
	NICs  []NIC      `json:"nics,omitempty"`
	// Switches names the network's switches above it, from the top down. The last is its leaf.
	Switches []string `json:"switches,omitempty"`
	// GPUDirect is whether its RDMA NICs can reach GPU memory.
	GPUDirect *bool `json:"gpudirect,omitempty"`
	// Buffers lists the pinned host memory that was used, and PinnedBytes is the most of it at one time. Pageable memory
	// is listed if huge pages were asked for, or if it did not get its NUMA node or its reserved pages.
	Buffers     []Buffer   `json:"host_buffers,omitempty"`
	PinnedBytes int64      `json:"peak_pinned_bytes,omitempty"`
	HugePages   *HugePages `json:"huge_pages,omitempty"`
	// IOMMU is off, passthrough or translated.
	IOMMU string `json:"iommu,omitempty"`
	// IMEX is whether this process can use an IMEX channel.
	IMEX *bool `json:"imex,omitempty"`
	// MPI names the library in use or, from doctor, the one that would be.
	MPI string `json:"mpi,omitempty"`
	// NoNUMA says why memory and threads cannot be placed, so that the node counts as one NUMA node.
	NoNUMA string `json:"no_numa,omitempty"`
	// NCCL describes the library that the tests used.
	NCCL *NCCL `json:"nccl,omitempty"`
	// FellSilent is true if this node alone was not heard for seconds, during a network test.
	FellSilent bool `json:"fell_silent,omitempty"`
	// NoNCCL says why NCCL could not be used, if a test tried.
	NoNCCL string `json:"no_nccl,omitempty"`
	// NoNVML says why NVML could not be used.
	NoNVML string `json:"no_nvml,omitempty"`
	// Confidential is true when confidential computing encrypts host traffic.
	Confidential bool `json:"confidential,omitempty"`
	// Ungated says why work could not be queued behind a gate, which puts
	// launch cost into the timing.
	Ungated string `json:"ungated,omitempty"`
	// Min is the Min of the options, as it applies to this node. Merged runs may have asked different rates of theirs.
	Min map[string]float64 `json:"min,omitempty"`
	// History is set by a soak, and where runs of different dates are merged.
	History *History `json:"history,omitempty"`
}

// nameless stands for a node of which not even the hostname is known.
const nameless = "unknown"

// name is how the report's places refer to the node.
func (n *Node) name() string { return cmp.Or(n.Name, n.Hostname, nameless) }

// host is what the nodes of two reports must share to be the same machine.
func (n *Node) host() string { return cmp.Or(n.Hostname, n.Name, nameless) }

// Leaf returns a name that is the same for the nodes of one leaf switch. It is empty if the switches are unknown.
func (n *Node) Leaf() string { return strings.Join(n.Switches, ".") }

// A Problem is the reason that a node or a GPU could not be used.
type Problem struct {
	// Code is that of the finding which reports it.
	Code   string `json:"code"`
	Reason string `json:"reason"`
	Advice string `json:"advice,omitempty"`
	// Masked is true when CUDA_VISIBLE_DEVICES leaves no GPU, which shows no fault of the node.
	Masked bool `json:"masked,omitempty"`
}

// An UntestedGPU is a GPU that could not be used.
type UntestedGPU struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid,omitempty"`
	Name  string `json:"name,omitempty"`
	PCI   string `json:"pci,omitempty"`
	Board *Board `json:"board,omitempty"`
	// State is what it shows without a load, if it could be read: its links, and its error counters at the start.
	State *GPU `json:"state,omitempty"`
	Problem
}

// A NUMANode is a set of CPUs and the memory next to them. Either may be absent.
type NUMANode struct {
	Index int `json:"index"`
	CPUs  int `json:"cpus"`
	// AllowedCPUs counts those that this process may run on.
	AllowedCPUs int   `json:"allowed_cpus"`
	MemoryBytes int64 `json:"memory_bytes"`
}

// A Buffer is a block of host memory.
type Buffer struct {
	Bytes int64 `json:"bytes"`
	// Pageable is true if it was not pinned. One entry stands for all the pageable blocks that were alike.
	Pageable bool `json:"pageable,omitempty"`
	// Wanted is the NUMA node that was asked for.
	Wanted *int `json:"numa_wanted,omitempty"`
	// NUMA is the node that most of it landed on.
	NUMA *int `json:"numa,omitempty"`
	// StrayShare is how much of it landed on other nodes than that, from 0 to 1. Less than a hundredth is left out.
	StrayShare float64 `json:"stray_share,omitempty"`
	// HugeShare is how much of it is in huge pages, from 0 to 1, as the kernel tells.
	HugeShare *float64 `json:"huge_share,omitempty"`
	// ReservedPageBytes is the size of its pages, if they are reserved huge pages.
	ReservedPageBytes int64 `json:"reserved_page_bytes,omitempty"`
	// NoReserved says why it asked for huge pages and got no reserved ones, on a system that has some.
	NoReserved PoolRefusal `json:"no_reserved,omitempty"`
}

// IsMisplaced reports whether some of the buffer is known to be off the NUMA node that was asked for.
func (b Buffer) IsMisplaced() bool {
	if b.Wanted == nil || b.NUMA == nil {
		return false
	}
	return *b.NUMA != *b.Wanted || b.StrayShare > 0
}

// A PoolRefusal says why reserved huge pages could not be had.
type PoolRefusal string

// The reasons.
const (
	PoolShort   PoolRefusal = "pool-short"   // too few were free on the buffer's NUMA node
	PoolLimited PoolRefusal = "cgroup-limit" // the process's control group allows too few
)

// HugePages describes what the system offers this process.
type HugePages struct {
	// Transparent is always, madvise or never.
	Transparent string `json:"transparent,omitempty"`
	// FreeBytes is what it may take from the reserved pools of every page size.
	FreeBytes int64 `json:"reserved_free_bytes"`
	// SharedLimit is true when one limit covers reserved pages and other memory, and there is no room in it for both.
	SharedLimit bool `json:"shared_limit,omitempty"`
}
