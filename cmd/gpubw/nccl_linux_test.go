package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpubw/bench/report"
	"gpubw/internal/testenv"
)

// These tests run over the emulated NCCL, which ends the process at any use that a real one forbids.

// ncclJob runs gpubw on some nodes with two emulated GPUs each, with more variables, and wants an exit code.
func ncclJob(t *testing.T, nodes int, variables, flags string, exit int) *report.Report {
	t.Helper()
	environment := "LD_LIBRARY_PATH='" + testenv.Emulator(t) + "' EMULATED_GPUS=2 NCCL_SOCKET_IFNAME=data0 " + variables
	layout := strings.Join(slices.Repeat([]string{"400mbit"}, nodes), ",")
	p := netlab(t, "openmpi", layout, environment+" gpubw -j -i 1 -b 1000001B "+flags)
	p.wantExit(exit, "")
	return parseReport(t, p.stdout.Bytes())
}

func useEmulatedNCCL(t *testing.T) string {
	return "GPUBW_NCCL_LIBRARY='" + buildEmulatedNCCL(t) + "' "
}

const oneNCCLCell = "-t network_device_memcpy_nccl --devices 0 --pairs 1"

// Of five nodes in a bisection, two make a pair and three a ring, in which each GPU has two communicators.
func TestNCCLKernelsThatRunInTurnDoNotDeadlock(t *testing.T) {
	variables := useEmulatedNCCL(t) + "EMULATED_NCCL_FAULT=serial"
	r := ncclJob(t, 5, variables, "-t network_device_bisect_nccl --devices 0", 0)
	wantCells(t, r.Tests[0], 5)
}

func TestNCCLUsesEveryIDOfASweep(t *testing.T) {
	r := ncclJob(t, 2, useEmulatedNCCL(t), "-t network_device_bidirectional_memcpy_nccl --devices 0 -b 128KiB..1MiB", 0)
	wantCells(t, r.Tests[0], 10)
}

func TestNCCLRailThatIsDeadFromItsFirstByteFails(t *testing.T) {
	library := useEmulatedNCCL(t)
	for _, fault := range []string{"dead", "no-route", "no-proxy", "wrong-gid"} {
		t.Run(fault, func(t *testing.T) {
			// In the ring of three, a GPU must have time for its second partner after the first has failed.
			variables := library + "EMULATED_NCCL_FAULT=$([ $(hostname) = n1 ] && echo " + fault + ")"
			r := ncclJob(t, 3, variables, "-t network_device_bisect_nccl --timeout 10s", 1)
			for _, c := range r.Tests[0].Cells {
				want := report.Measured
				if c.Src == "n1/gpu1" || c.Dst == "n1/gpu1" {
					want = report.Failed
				}
				if c.Status != want {
					t.Errorf("%s -> %s is %s: %s", c.Src, c.Dst, c.Status, c.Reason)
				}
			}
			for _, n := range r.Nodes {
				if (n.Verdict == report.VerdictFail) != (n.Name == "n1") || n.NoNCCL != "" {
					t.Errorf("%s: %s %s; %+v", n.Name, n.Verdict, n.NoNCCL, r.Findings)
				}
			}
		})
	}
}

// The other end only sees that nothing comes.
func TestNCCLTroubleAtOneEndIsNotBlamedOnTheNetwork(t *testing.T) {
	variables := useEmulatedNCCL(t) + "EMULATED_NCCL_FAULT=$([ $(hostname) = n1 ] && echo no-memory)"
	r := ncclJob(t, 2, variables, "-t network_device_memcpy_nccl,network_host_latency_mpi --devices 1 --timeout 10s", 0)
	wantEveryCell(t, r.Tests[0], report.Skipped, report.CodeNoNCCL)
}

func TestNCCLThatIsTooOldIsRefusedWithItsVersion(t *testing.T) {
	r := ncclJob(t, 2, useEmulatedNCCL(t)+"EMULATED_NCCL_VERSION=21605", oneNCCLCell+" -t network_host_latency_mpi", 0)
	wantEveryCell(t, r.Tests[0], report.Skipped, report.CodeNoNCCL)
	if !strings.Contains(r.Nodes[0].NoNCCL, "is NCCL 2.16.5, and gpubw needs 2.17 or later") {
		t.Errorf("the reason is %q", r.Nodes[0].NoNCCL)
	}
}

func TestNCCLFromPipWithTheUsersSettings(t *testing.T) {
	python := t.TempDir()
	library := filepath.Join(python, "lib/python3.12/site-packages/nvidia/nccl/lib/libnccl.so.2")
	if err := os.MkdirAll(filepath.Dir(library), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(buildEmulatedNCCL(t), library); err != nil {
		t.Fatal(err)
	}
	conf := filepath.Join(python, "nccl.conf")
	if err := os.WriteFile(conf, []byte("NCCL_NCHANNELS_PER_NET_PEER=4\nNCCL_COMM_BLOCKING=1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	variables := "VIRTUAL_ENV='" + python + "' NCCL_CONF_FILE='" + conf + "' NCCL_COMM_ID=n0:1 " +
		"EMULATED_NCCL_CHANNELS=4 EMULATED_NCCL_VERSION=22605"
	r := ncclJob(t, 2, variables, oneNCCLCell, 0)
	wantCells(t, r.Tests[0], 1)
	got := r.Nodes[1].NCCL
	if got == nil || got.Library != library || got.Version != "2.26.5" {
		t.Fatalf("the report has %+v", got)
	}
	if len(got.Asked) != 1 || got.Asked["NCCL_MIN_CTAS"] != "8" || got.Given["NCCL_NCHANNELS_PER_NET_PEER"] != "4" {
		t.Errorf("the report has %+v", got)
	}
}
