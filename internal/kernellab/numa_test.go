//go:build kernellab

package kernellab

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpubw/bench/report"
)

// gpuOnNode holds the devices of testdata/numa.qemu. Node 2 has no memory, and node 3 no CPU.
var gpuOnNode = []string{"0000:21:00.0", "0000:41:00.0", "0000:61:00.0", "0000:81:00.0"}

func TestNodes(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	nodes := gpubw(t, "taskset -c 1,2 gpubw doctor").node().NUMA
	for i := range nodes {
		nodes[i].MemoryBytes = (nodes[i].MemoryBytes + 128<<20) >> 28 << 28 // the kernel keeps some for itself
	}
	want := []report.NUMANode{
		{Index: 0, CPUs: 1, MemoryBytes: 768 << 20},
		{Index: 1, CPUs: 1, AllowedCPUs: 1, MemoryBytes: 768 << 20},
		{Index: 2, CPUs: 1, AllowedCPUs: 1},
		{Index: 3, MemoryBytes: 256 << 20},
	}
	if !slices.Equal(nodes, want) {
		t.Errorf("the nodes are %+v", nodes)
	}
}

func TestEachGPUReadsTheNearestMemory(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode...)
	// The process's own policy, CPUs and kind of page change nothing.
	for _, line := range []string{"gpubw", "numactl --interleave=all gpubw -H", "numactl -N 0 --membind=0 gpubw"} {
		r := gpubw(t, line+" -t 0 -i 1 -b 2")
		r.wantMeasured(4)
		r.wantSources("host0", "host1", "host1", "host3")
		r.wantNoWarning(report.CodeNUMA)
	}
}

func TestMemoryWithoutCPUsIsSaidToBeLeftOut(t *testing.T) {
	in(t, "numa")
	r := gpubw(t, limit(t, littleMemory())+hostMemcpy)
	r.wantMeasured(4)
	r.wantFinding(report.CodeNUMA, report.SeverityInfo, "host3")
}

// fillNode3 leaves about 40 MiB free on that node, until the test ends.
func fillNode3(t *testing.T) {
	change(t, `free=$(awk '/MemFree/ { print $4 }' /sys/devices/system/node/node3/meminfo)
		numactl --membind=3 fallocate -l $((free - 40 * 1024))K /dev/shm/ballast`, "rm /dev/shm/ballast")
}

func TestBufferThatOverflowsItsNode(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[3])
	fillNode3(t)
	r := gpubw(t, "gpubw -t 0 -i 1 -b 40")
	r.wantMeasured(1)
	r.wantBuffers("split ordinary")
	r.wantFinding(report.CodeNUMA, report.SeverityWarn, "split")
}

// The firmware gives no node to the devices on the first bus, so their buffers follow the process's policy.
func TestPolicyInterleavesABuffer(t *testing.T) {
	in(t, "numa")
	withGPUs(t, "0000:00:01.0")
	r := gpubw(t, "numactl --interleave=0,1 gpubw -t 0 -i 1 -b 8")
	r.wantMeasured(1)
	r.wantBuffers("split ordinary")
}

func TestPolicyBindsToASmallNode(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	o := run(t, "numactl --membind=3 gpubw -t 0 -i 1 -b 300")
	if free := freeMiB(t, o); free > 256 {
		t.Errorf("%v MiB are said to be free", free)
	}
}

// forbidMemoryPolicy keeps the test's commands from choosing NUMA nodes, as Docker does without CAP_SYS_NICE.
func forbidMemoryPolicy(t *testing.T) {
	// Never unlocked: the filter stays with this thread and its children, and the thread ends with the test.
	runtime.LockOSThread()
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, call := range []uint32{unix.SYS_SET_MEMPOLICY, unix.SYS_GET_MEMPOLICY, unix.SYS_MBIND, unix.SYS_MOVE_PAGES} {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	must(t, unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program)), 0, 0))
	runtime.KeepAlive(program)
	if run(t, "numactl --membind=0 true").exitCode == 0 {
		t.Fatal("the filter lets a policy through")
	}
}

func TestPolicyIsForbidden(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0], gpuOnNode[1])
	reserve(t, 10)
	forbidMemoryPolicy(t)
	r := gpubw(t, "gpubw -t 0 -i 1 -H -b 4")
	r.wantBuffers("host0 2MiB", "host1 ordinary pool-short")

	// Without a CPU there either, nothing can reach node 1.
	r = gpubw(t, "taskset -c 0 gpubw -t 0 -i 1 -b 4")
	r.wantSources("host0", "host0")
	r.wantFinding(report.CodeNUMA, report.SeverityWarn, "NUMA node 1")
}

// The kernel's NUMA balancing moves pageable memory to the CPUs that use it. Here the driver copies on node 0.
func TestBalancingMovesNoBufferUnseen(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[1])
	const tuning = "/sys/kernel/debug/sched/numa_balancing/"
	change(t, "mount -t debugfs debugfs /sys/kernel/debug", "umount /sys/kernel/debug")
	set(t, tuning+"scan_delay_ms", "10")
	set(t, tuning+"scan_period_min_ms", "10")
	set(t, tuning+"scan_period_max_ms", "10")
	set(t, "/proc/sys/kernel/numa_balancing", "1")
	t.Setenv("KERNELLAB_COPY_ON_CPU0", "1")
	const line = "gpubw -t host_to_device_pageable_memcpy_ce -i 100 -b 2 -H"

	r := gpubw(t, line)
	r.wantMeasured(1)
	r.wantSources("host1")
	r.wantNoWarning(report.CodeNUMA)

	forbidMemoryPolicy(t)
	await(t, "the kernel to move the buffer", func() bool {
		r = gpubw(t, line)
		return r.cells()[0].Status != report.Measured
	})
	if !strings.Contains(r.cells()[0].Reason, "moved") {
		t.Errorf("the cell is %+v", r.cells()[0])
	}
	r.wantFinding(report.CodeNUMA, report.SeverityWarn, "NUMA node 1")
}

func TestOvercommitIsOff(t *testing.T) {
	in(t, "numa")
	set(t, "/proc/sys/vm/overcommit_ratio", "30")
	set(t, "/proc/sys/vm/overcommit_memory", "2")
	freeMiB(t, run(t, "gpubw -t host_memcpy -i 1 -b 300"))
}
