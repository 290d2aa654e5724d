package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpubw/bench/report"
	"gpubw/internal/testenv"
)

// These tests run on a real network of namespaces. A shaped link sets the rates, so they hold on a busy machine.

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// netlab starts a shell script on each rank. The layout is what scripts/netlab takes between the launcher and the job.
func netlab(t testing.TB, family, layout, script string) *process {
	t.Helper()
	launcherOf(t, family)
	testenv.Namespaces(t)
	args := append([]string{absolute(t, "../../scripts/netlab"), family}, strings.Fields(layout)...)
	return start(t, append(args, "--", "sh", "-fc", script)...)
}

// wantCells returns a test's cells, of which there must be so many, all measured and verified.
func wantCells(t testing.TB, test report.Test, count int) []report.Cell {
	t.Helper()
	if len(test.Cells) != count {
		t.Errorf("%s has %d cells, want %d: %s", test.Name, len(test.Cells), count, test.Reason)
	}
	for _, c := range test.Cells {
		if c.Status != report.Measured || !c.Verified {
			t.Errorf("%s: %+v", test.Name, c)
		}
	}
	return test.Cells
}

func wantOnlyFailure(t *testing.T, r *report.Report, code string, where ...report.Place) {
	t.Helper()
	failures := slices.DeleteFunc(slices.Clone(r.Findings), func(f report.Finding) bool {
		return f.Severity != report.SeverityFail
	})
	if len(failures) != 1 || failures[0].Code != code || !slices.Equal(failures[0].Where, where) {
		t.Errorf("want only %s at %v to fail: %+v", code, where, r.Findings)
	}
}

func TestNetworkNamesTheSlowNode(t *testing.T) {
	shapedRates := map[report.Place]float64{"n0": 0.05, "n1": 0.05, "n2": 0.025, "n3": 0.05}
	eachMPI(t, func(t *testing.T, family string) {
		p := netlab(t, family, "400mbit,400mbit,200mbit,400mbit", "gpubw -t network_host_memcpy_mpi --timeout 10s -j")
		_ = p.Wait() // the report says how it went
		r := parseReport(t, p.stdout.Bytes())
		for _, c := range wantCells(t, r.Tests[0], 12) {
			if c.Value > shapedRates[c.Src] || c.Ceiling != 0 || !slices.Equal(c.Via, []string{"data0", "data0"}) {
				t.Errorf("%s -> %s reads %g via %v, with the ceiling %g", c.Src, c.Dst, c.Value, c.Via, c.Ceiling)
			}
		}
		wantOnlyFailure(t, r, report.CodeSlow, "n2")
	})
}

// threeLeaves runs a job on three leaves of two nodes, and returns what fails in it. The others' uplinks carry 400mbit.
func threeLeaves(t testing.TB, secondUplink string) string {
	const nodes = "200mbit,200mbit@"
	layout := nodes + "400mbit/" + nodes + secondUplink + "/" + nodes + "400mbit"
	p := netlab(t, "openmpi", layout, "gpubw -t network_host_memcpy_mpi,network_host_bisect_mpi -i 5 -j")
	_ = p.Wait() // the report says how it went
	r := parseReport(t, p.stdout.Bytes())
	wantCells(t, r.Tests[1], 6)
	var failures []string
	for _, f := range r.Findings {
		if f.Severity == report.SeverityFail {
			failures = append(failures, fmt.Sprint(f.Code, " ", f.Switches, f.Where))
		}
	}
	return strings.Join(failures, "; ")
}

const slowSecondLeaf = "slow-switch [spine.leaf1] []"

func TestNetworkNamesTheSlowSwitch(t *testing.T) {
	if got := threeLeaves(t, "100mbit"); got != slowSecondLeaf {
		t.Errorf("got %q", got)
	}
}

// BenchmarkSwitches counts the runs that get a leaf with a quarter of its uplink right, and the healthy ones that pass.
func BenchmarkSwitches(b *testing.B) {
	for uplink, want := range map[string]string{"100mbit": slowSecondLeaf, "400mbit": ""} {
		b.Run(uplink, func(b *testing.B) {
			right := 0.0
			for b.Loop() {
				got := threeLeaves(b, uplink)
				if got == want {
					right++
				} else {
					b.Errorf("got %q", got)
				}
			}
			b.ReportMetric(right, "right")
		})
	}
}

func TestNetworkWithSeveralRanksANode(t *testing.T) {
	eachMPI(t, func(t *testing.T, family string) {
		p := netlab(t, family, "none,none,none 2", "gpubw -t network_host_* -b 100001B -i 1 --pairs 2 --timeout 10s -j")
		p.wantExit(0, "")
		r := parseReport(t, p.stdout.Bytes())
		for i, count := range []int{2, 4, 2, 3} {
			wantCells(t, r.Tests[i], count)
		}
	})
}

func TestNetworkIsPartOfABareRun(t *testing.T) {
	p := netlab(t, "openmpi", "1gbit,1gbit", "gpubw -i 1 -v")
	p.wantExit(0, "")
	for _, want := range []string{"network_host_memcpy_mpi:", "n0 -> n1  1 MiB", "via data0"} {
		if !strings.Contains(p.stdout.String(), want) {
			t.Errorf("no %q in\n%s", want, &p.stdout)
		}
	}
}

func TestNetworkMovesAMessageAboveTwoGiB(t *testing.T) {
	p := netlab(t, "openmpi", "none,none", "gpubw -t network_host_memcpy_mpi -b 2049MiB -i 1 --pairs 1 --timeout 2m -j")
	p.wantExit(0, "")
	cells := wantCells(t, parseReport(t, p.stdout.Bytes()).Tests[0], 1)
	if cells[0].Bytes != 2049<<20 {
		t.Errorf("it moved %d bytes", cells[0].Bytes)
	}
}

// strike runs a job of four nodes. During its second test, one node runs a command; $$ is that node's gpubw.
func strike(t *testing.T, family, node, command string) *process {
	const job = "exec gpubw -t network_host_latency_mpi,network_host_memcpy_mpi -i 20 --pairs 4 --timeout 5s -o r.json"
	const waitForData = "until [ $(cat /sys/class/net/data0/statistics/[rt]x_bytes | sort -n | tail -1) -gt 9000000 ] " +
		"&& grep -qs latency r.json; do sleep 0.1; done"
	striker := "set +f; if [ $(hostname) = " + node + " ]; then (" + waitForData + "; " + command + ") & fi; "
	return netlab(t, family, "200mbit,200mbit,200mbit,200mbit", striker+job)
}

func TestNetworkWithADeadLink(t *testing.T) {
	// Rank 0 must find out that the silence of all the others is its own fault.
	for family, node := range map[string]string{"openmpi": "n2", "mpich": "n0"} {
		p := strike(t, family, node, "tc qdisc replace dev data0 root pfifo limit 0")
		if err := p.Wait(); err == nil {
			t.Errorf("%s: the job succeeds", family)
		}
		r := parseReport(t, p.file("r.json"))
		wantCells(t, r.Tests[0], 4)
		wantOnlyFailure(t, r, report.CodeRankLost, report.Place(node))
	}
}

// TCP rides out so short an outage, and only the port's counter shows it.
func TestSoakWithALinkThatComesBack(t *testing.T) {
	const job = "exec gpubw soak --duration 12s -t network_host_memcpy_mpi -o r.json"
	const flap = "until [ $(cat /sys/class/net/data0/statistics/tx_bytes) -gt 4000000 ]; do sleep 0.1; done; " +
		"ip link set data0 down; ip link set data0 up"
	p := netlab(t, "openmpi", "200mbit,200mbit,200mbit", "if [ $(hostname) = n2 ]; then ("+flap+") & fi; "+job)
	p.wantExit(exitFault, "")
	wantOnlyFailure(t, parseReport(t, p.file("r.json")), report.CodeNICDown, "n2/nic0")
}

func TestNetworkWithADeadLinkOverTCP(t *testing.T) {
	const job = "exec gpubw --simulate gb200:3 -t 32,multinode* -b 4KiB..1GiB -i 200 --timeout 4s -o r.json"
	const cut = "until grep -qs latency r.json; do sleep 0.1; done; tc qdisc replace dev data0 root pfifo limit 0"
	for node, want := range map[string]report.Place{"n0": "sim0", "n2": "sim2"} {
		p := netlab(t, overTCP, "none,none,none", "if [ $(hostname) = "+node+" ]; then ("+cut+") & fi; "+job)
		p.wantExit(1, "")
		wantOnlyFailure(t, parseReport(t, p.file("r.json")), report.CodeRankLost, want)
	}
}

func TestNetworkOfNodesWithoutMPIMeasuresTheirMemory(t *testing.T) {
	p := netlab(t, overTCP, "none,none,none 2", "gpubw -t host_memcpy,network_host_memcpy_mpi -b 8MiB -i 1 -j")
	p.wantExit(0, "")
	r := parseReport(t, p.stdout.Bytes())
	for _, node := range r.Nodes {
		isMeasured := func(c report.Cell) bool { return c.Src.Node() == node.Name && c.Verified && c.Value > 0 }
		if len(node.Ranks) != 2 || !slices.ContainsFunc(r.Tests[0].Cells, isMeasured) {
			t.Errorf("%s has the ranks %v, and the cells are %+v", node.Name, node.Ranks, r.Tests[0].Cells)
		}
	}
	if len(r.Nodes) != 3 || r.Tests[1].Status != report.Skipped {
		t.Errorf("%d nodes, and the test of MPI is %s", len(r.Nodes), r.Tests[1].Status)
	}
}

func TestNetworkWithAKilledRank(t *testing.T) {
	eachMPI(t, func(t *testing.T, family string) {
		p := strike(t, family, "n2", "kill -9 $$")
		if err := p.Wait(); err == nil {
			t.Error("the job succeeds")
		}
		r := parseReport(t, p.file("r.json"))
		wantCells(t, r.Tests[0], 4)
		if r.Complete {
			t.Error("the report is complete")
		}
	})
}

// buildEmulatedNCCL returns the path of a libnccl that works with the emulated driver.
func buildEmulatedNCCL(t *testing.T) string {
	library := filepath.Join(t.TempDir(), "libnccl.so.2")
	compile := exec.Command(testenv.Program(t, "g++"), "-std=c++17", "-shared", "-fPIC", "-pthread", "-Wall", "-Werror",
		"-I"+testenv.Toolkit(t, "include"), "-I"+testenv.NCCL(t, "include"), "../../cuda/nccl/testdata/emulator.cpp",
		"-L"+testenv.Emulator(t), "-l:libcuda.so.1", "-o", library)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return library
}

// overNCCL runs a job of two nodes with two emulated GPUs each, and wants an exit code.
func overNCCL(t *testing.T, family, library, fault, flags string, exit int) *report.Report {
	t.Helper()
	environment := "LD_LIBRARY_PATH='" + testenv.Emulator(t) + "' GPUBW_NCCL_LIBRARY='" + library + "' " +
		"EMULATED_GPUS=2 NCCL_SOCKET_IFNAME=data0 EMULATED_NCCL_FAULT=" + fault
	p := netlab(t, family, "400mbit,400mbit", environment+" gpubw -j -i 1 -b 1000001B "+flags)
	p.wantExit(exit, "")
	return parseReport(t, p.stdout.Bytes())
}

func wantEveryCell(t *testing.T, test report.Test, status report.Status, cause string) {
	t.Helper()
	isOther := func(c report.Cell) bool { return c.Status != status || c.Cause != cause }
	if len(test.Cells) == 0 || slices.ContainsFunc(test.Cells, isOther) {
		t.Errorf("want every cell %s with %s: %+v", status, cause, test.Cells)
	}
}

func TestNetworkOverEmulatedNCCL(t *testing.T) {
	library := buildEmulatedNCCL(t)
	for _, family := range []string{"openmpi", overTCP} {
		t.Run(family, func(t *testing.T) { testEmulatedNCCL(t, family, library) })
	}
}

func testEmulatedNCCL(t *testing.T, family, library string) {
	r := overNCCL(t, family, library, "", "-t network_device_*memcpy_nccl,network_device_bisect_nccl", 0)
	for _, test := range r.Tests {
		for _, c := range wantCells(t, test, 4) {
			if c.Src.Index() != c.Dst.Index() || !slices.Equal(c.Via, []string{"data0", "data0"}) {
				t.Errorf("%s: %s -> %s via %v", test.Name, c.Src, c.Dst, c.Via)
			}
		}
	}
	if slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Code == report.CodeCleanup }) {
		t.Errorf("something was left over: %+v", r.Findings)
	}

	const oneCell = "-t network_device_memcpy_nccl --devices 0 --pairs 1"
	corrupt := overNCCL(t, family, library, "corrupt", oneCell, 1)
	wantEveryCell(t, corrupt.Tests[0], report.Failed, report.CodeCorrupt)
	hung := overNCCL(t, family, library, "hang", oneCell+" --timeout 4s", 1)
	wantEveryCell(t, hung.Tests[0], report.Failed, report.CodeTimeout)
	unstarted := overNCCL(t, family, library, "init", oneCell+" -t host_latency", 0)
	wantEveryCell(t, unstarted.Tests[0], report.Skipped, report.CodeNoNCCL)
}

// The real library cannot start on the emulated driver, so it stands for one that is broken.
func TestNetworkWithoutAWorkingNCCL(t *testing.T) {
	for _, library := range []string{"/no/libnccl.so.2", testenv.NCCL(t, "lib/libnccl.so.2")} {
		r := overNCCL(t, "openmpi", library, "", "-t network_device_memcpy_nccl,network_host_memcpy_mpi", 0)
		wantEveryCell(t, r.Tests[0], report.Skipped, report.CodeNoNCCL)
		wantCells(t, r.Tests[1], 2)
	}
}
