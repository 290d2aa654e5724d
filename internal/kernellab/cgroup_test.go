//go:build kernellab

package kernellab

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gpubw/bench/report"
)

// The guest "numa" has version 2 of control groups, and the guest "pci" has version 1.

func mountCgroup2() error {
	return shell(`mount -t cgroup2 cgroup2 /sys/fs/cgroup
		echo +memory +hugetlb +cpuset >/sys/fs/cgroup/cgroup.subtree_control`)
}

func mountCgroup1() error {
	return shell(`mount -t tmpfs tmpfs /sys/fs/cgroup
		mkdir /sys/fs/cgroup/memory /sys/fs/cgroup/hugetlb
		mount -t cgroup -o memory cgroup /sys/fs/cgroup/memory
		mount -t cgroup -o hugetlb cgroup /sys/fs/cgroup/hugetlb`)
}

// limit makes a control group with settings such as "memory.max=100M". It returns the start of a line of shell that
// runs in a child of that group, as a container does in its pod.
func limit(t testing.TB, settings ...string) string {
	t.Helper()
	var line string
	for _, setting := range settings {
		file, value, _ := strings.Cut(setting, "=")
		pod := "/sys/fs/cgroup/pod"
		if guest == "pci" {
			controller, _, _ := strings.Cut(file, ".")
			pod = "/sys/fs/cgroup/" + controller + "/pod"
		}
		if !strings.Contains(line, pod) {
			must(t, os.MkdirAll(pod+"/container", 0o755))
			t.Cleanup(func() { must(t, shell("rmdir "+pod+"/container "+pod)) })
			line += "echo $$ >" + pod + "/container/cgroup.procs; "
		}
		must(t, write(pod+"/"+file, value))
	}
	return line
}

// memoryLimit returns the setting for that limit in this guest's version.
func memoryLimit(size string) string {
	if guest == "pci" {
		return "memory.limit_in_bytes=" + size
	}
	return "memory.max=" + size
}

// littleMemory is a limit that keeps the buffers of the CPUs' tests small, and so the tests quick.
func littleMemory() string { return memoryLimit("80M") }

const hostMemcpy = "gpubw -t host_memcpy -b 1 -i 1"

// A pod that has asked for no huge pages has a limit of zero. Mapping them succeeds, and touching one raises SIGBUS.
func TestCgroupAllowsNoHugePages(t *testing.T) {
	in(t, "numa", "pci")
	none := map[string][]string{
		"numa": {littleMemory(), "hugetlb.2MB.max=0"},
		"pci":  {littleMemory(), "hugetlb.2MB.limit_in_bytes=0", "hugetlb.1GB.limit_in_bytes=0"},
	}
	reserve(t, 40, 40)
	pod := limit(t, none[guest]...)
	for _, flag := range []string{"", " -H"} {
		r := gpubw(t, pod+hostMemcpy+flag)
		r.wantMeasured(4)
		r.wantBuffers("host0 ordinary cgroup-limit", "host1 ordinary cgroup-limit")
		wantFreePool(r, 0)
	}
}

// In a namespace of its own, a container cannot read the limits of its pod.
func TestCgroupLimitThatCannotBeSeen(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[1])
	reserve(t, 0, 10)
	const container = `unshare --cgroup --mount sh -ec '
		umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup; exec "$@"' - `
	r := gpubw(t, limit(t, "hugetlb.2MB.max=4M")+container+"gpubw -t 0 -i 1 -H -b 8")
	r.wantMeasured(1)
	r.wantBuffers("host1 ordinary cgroup-limit")
	wantFreePool(r, 20<<20)
}

func TestCgroupAllowsSomeHugePages(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	for _, setting := range []string{"hugetlb.2MB.max=12M", "hugetlb.2MB.rsvd.max=12M"} {
		t.Run(setting, func(t *testing.T) {
			reserve(t, 20)
			r := gpubw(t, limit(t, setting)+"gpubw -t 2 -i 1 -H -b 8")
			r.wantMeasured(1)
			r.wantBuffers("host0 2MiB", "host0 ordinary cgroup-limit")
			wantFreePool(r, 12<<20)
		})
	}
}

// Without swap, the kernel can no more reclaim a file in /dev/shm than a process's own memory.
func TestCgroupHoldsSharedMemory(t *testing.T) {
	in(t, "numa", "pci")
	pod := limit(t, memoryLimit("200M"))
	change(t, pod+"fallocate -l 140M /dev/shm/data", "rm /dev/shm/data")
	gpubw(t, pod+hostMemcpy).wantMeasured(4)
}

func TestCgroupHoldsPageCache(t *testing.T) {
	in(t, "numa", "pci")
	withGPUs(t, gpuOnNode[0])
	pod := limit(t, memoryLimit("100M"))
	must(t, shell(pod+"find /kernel/lib/modules/*/kernel/fs -size +500k -type f | xargs cat >/dev/null"))
	gpubw(t, pod+"gpubw -t 0 -i 1 -b 2").wantMeasured(1)
	o := run(t, pod+"gpubw -t 2 -i 1 -b 200")
	if free := freeMiB(t, o); free < 80 {
		t.Errorf("only %v MiB are said to be free", free)
	}
}

// Above memory.high, the kernel all but stops a process whose memory it cannot reclaim.
func TestCgroupThrottlesMemory(t *testing.T) {
	in(t, "numa")
	o := run(t, limit(t, "memory.high=80M")+"gpubw -t host_memcpy -i 1 -b 100")
	if free := freeMiB(t, o); free > 80 {
		t.Errorf("%v MiB are said to be free", free)
	}
}

// Pinned memory is kept from one test to the next, and must give way to the buffers of the CPUs' test.
func TestCgroupHasNoRoomForBothKindsOfBuffer(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	r := gpubw(t, limit(t, "memory.max=120M")+"gpubw -t 0,host_memcpy,host_to_device_numa_memcpy_ce -i 1 -b 32")
	r.wantMeasured(7)
}

func TestCgroupChargesHugePagesAsMemory(t *testing.T) {
	in(t, "numa")
	remount := func(options string) error { return unix.Mount("", "/sys/fs/cgroup", "", unix.MS_REMOUNT, options) }
	if remount("memory_hugetlb_accounting") != nil {
		t.Skip("it needs Linux 6.7")
	}
	t.Cleanup(func() { must(t, remount("")) })
	reserve(t, 150, 150)
	r := gpubw(t, limit(t, littleMemory())+hostMemcpy+" -H")
	r.wantMeasured(4)
	r.wantBuffers("host0 2MiB", "host1 2MiB")
}

func TestCpusetForbidsTheGPUsNode(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0], gpuOnNode[1])
	reserve(t, 10, 10)
	r := gpubw(t, limit(t, "cpuset.mems=0")+"gpubw -t 0 -i 1 -H -b 2")
	r.wantMeasured(2)
	r.wantSources("host0", "host0")
	r.wantBuffers("host0 2MiB")
	r.wantFinding(report.CodeNUMA, report.SeverityWarn, "NUMA node 1")
	wantFreePool(r, 20<<20)
}

// Node 3 has a tenth of the machine's memory.
func TestCpusetAllowsOnlyASmallNode(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[3])
	o := run(t, limit(t, "cpuset.mems=3")+"gpubw -t 0 -i 1 -b 300")
	if free := freeMiB(t, o); free > 256 {
		t.Errorf("%v MiB are said to be free", free)
	}
}
