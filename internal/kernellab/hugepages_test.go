//go:build kernellab

package kernellab

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"gpubw/bench/report"
)

const transparent = "/sys/kernel/mm/transparent_hugepage/enabled"

// reserve gives each NUMA node in turn a pool of so many pages of 2 MiB, until the test ends.
func reserve(t testing.TB, pages ...int) {
	t.Helper()
	for node, count := range pages {
		pool := fmt.Sprintf("/sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages", node)
		set(t, pool, strconv.Itoa(count))
		if read(t, pool) != strconv.Itoa(count) {
			t.Fatalf("node %d has only %s of %d pages", node, read(t, pool), count)
		}
	}
}

func wantFreePool(r result, bytes int64) {
	r.t.Helper()
	if free := r.node().HugePages.FreeBytes; free != bytes {
		r.t.Errorf("%d MiB of reserved pages are said to be free, want %d", free>>20, bytes>>20)
	}
}

// freeMiB wants a size to have been refused, and returns the memory that the refusal says is free.
func freeMiB(t testing.TB, o outcome) float64 {
	t.Helper()
	match := regexp.MustCompile(`has only ([\d.]+) MiB of memory free`).FindStringSubmatch(o.stderr)
	if o.exitCode != 2 || match == nil {
		t.Fatalf("the size was not refused: exit code %d: %s", o.exitCode, o.stderr)
	}
	free, err := strconv.ParseFloat(match[1], 64)
	must(t, err)
	return free
}

func TestPools(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0], gpuOnNode[1])
	for _, c := range []struct {
		name    string
		pages   []int
		buffers []string
	}{
		{name: "full", pages: []int{10, 10}, buffers: []string{"host0 2MiB", "host1 2MiB"}},
		{name: "none", buffers: []string{"host0 ordinary", "host1 ordinary"}},
		{name: "on one node", pages: []int{40}, buffers: []string{"host0 2MiB", "host1 ordinary pool-short"}},
		{name: "for part of a buffer", pages: []int{40, 2}, buffers: []string{"host0 2MiB", "host1 ordinary pool-short"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			reserve(t, c.pages...)
			r := gpubw(t, "gpubw -t 0 -i 1 -H -b 6")
			r.wantMeasured(2)
			r.wantSources("host0", "host1")
			r.wantBuffers(c.buffers...)
			r.wantNoWarning(report.CodeNUMA)
		})
	}
}

func TestPoolOnOneNodeAndTheCPUsTest(t *testing.T) {
	in(t, "numa")
	reserve(t, 40)
	r := gpubw(t, limit(t, littleMemory())+hostMemcpy)
	r.wantMeasured(4)
	r.wantBuffers("host1 ordinary pool-short")
}

// Buffers are pinned all at once. They must not each take half of the pool, and both give up.
func TestPoolForOneOfTwoBuffers(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[1])
	reserve(t, 40, 5)
	gpubw(t, "gpubw -t 2 -i 1 -H -b 8").wantBuffers("host1 2MiB", "host1 ordinary pool-short")
}

func TestPoolThatAnotherProcessHasClaimed(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	reserve(t, 10)
	// Pages that are mapped and not yet touched still count as free.
	claim, err := unix.Mmap(-1, 0, 16<<20, unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_HUGETLB)
	must(t, err)
	defer func() { must(t, unix.Munmap(claim)) }()
	r := gpubw(t, "gpubw -t 0 -i 1 -H -b 8")
	r.wantBuffers("host0 ordinary pool-short")
	wantFreePool(r, 4<<20)
}

func TestPoolThatGrowsOnDemand(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0], gpuOnNode[1])
	set(t, "/proc/sys/vm/nr_overcommit_hugepages", "100")
	gpubw(t, "gpubw -t 0 -i 1 -H -b 8").wantBuffers("host0 2MiB", "host1 2MiB")
}

// The limit on the job's other memory stands in for a machine that has little else.
func TestPoolHasMostOfTheMemory(t *testing.T) {
	in(t, "numa")
	const line = "gpubw -t host_memcpy -i 1 -b 50"
	pod := limit(t, "memory.max=50M")
	t.Run("on each node", func(t *testing.T) {
		reserve(t, 64, 64)
		freeMiB(t, run(t, pod+line))
		r := gpubw(t, pod+line+" -H")
		r.wantMeasured(4)
		r.wantBuffers("host0 2MiB", "host1 2MiB")
	})
	t.Run("on one node", func(t *testing.T) {
		reserve(t, 100)
		r := gpubw(t, pod+line+" -H")
		for _, c := range r.cells() {
			needsNode1 := c.Src.Index() == 1 || c.Dst.Index() == 1
			if needsNode1 != (c.Status == report.Skipped) || c.Status == report.Failed {
				t.Errorf("%s -> %s is %s: %s", c.Src, c.Dst, c.Status, c.Reason)
			}
		}
		r.wantFinding(report.CodeNUMA, report.SeverityWarn, "NUMA node 1")
	})
}

func TestPoolOfGiganticPages(t *testing.T) {
	in(t, "pci")
	withGPUs(t, directGPU)
	set(t, transparent, "never")
	doctor := gpubw(t, "gpubw doctor")
	wantFreePool(doctor, 1<<30)
	if len(doctor.findings(report.CodeHugePages)) > 0 {
		t.Error("doctor says:", doctor.listFindings())
	}
	r := gpubw(t, "gpubw -t 0 -i 1 -H -b 8")
	r.wantMeasured(1)
	r.wantBuffers("host1 1024MiB")
	r.wantNoWarning(report.CodeHugePages, report.CodeNUMA)

	// A small buffer leaves the large page alone while it can.
	reserve(t, 0, 4)
	r = gpubw(t, "gpubw -t 0 -i 1 -H -b 8")
	r.wantBuffers("host1 2MiB")
	wantFreePool(r, 1<<30+8<<20)
}

func TestTransparentPages(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	set(t, transparent, "madvise")
	r := gpubw(t, "gpubw -t 0,host_to_device_pageable_memcpy_ce -i 1 -H -b 4")
	r.wantMeasured(2)
	r.wantNoWarning(report.CodeHugePages)
	if len(r.node().Buffers) != 2 {
		t.Errorf("the buffers are %+v", r.node().Buffers)
	}
}

func TestNoHugePagesAtAll(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	set(t, transparent, "never")
	pod := limit(t, littleMemory())
	for _, test := range []string{"0", "host_memcpy", "host_to_device_pageable_memcpy_ce"} {
		r := gpubw(t, pod+"gpubw -i 1 -H -b 2 -t "+test)
		r.wantFinding(report.CodeHugePages, report.SeverityWarn, "only 0%")
	}
}

// Some launchers turn transparent huge pages off for one job. The system's setting does not show that.
func TestTransparentPagesAreOffForTheProcess(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[0])
	must(t, unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0))
	defer func() { must(t, unix.Prctl(unix.PR_SET_THP_DISABLE, 0, 0, 0, 0)) }()
	gpubw(t, "gpubw -t 0 -i 1 -H -b 2").wantFinding(report.CodeHugePages, report.SeverityWarn, "never")
}

func TestTheReportSaysWhyThereAreNoReservedPages(t *testing.T) {
	in(t, "numa")
	withGPUs(t, gpuOnNode[1])
	reserve(t, 10)
	const line = "gpubw -t 0 -i 1 -H -b 4"
	gpubw(t, line).wantFinding(report.CodeHugePages, report.SeverityInfo, "free on NUMA node 1")
	set(t, transparent, "never")
	r := gpubw(t, limit(t, "hugetlb.2MB.max=0")+line)
	r.wantFinding(report.CodeHugePages, report.SeverityWarn, "control group")
}
