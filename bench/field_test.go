package bench_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench"
	"gpubw/bench/report"
)

// onEach writes a fault once for each number below count.
func onEach(count int, format string) string {
	var faults []string
	for i := range count {
		faults = append(faults, fmt.Sprintf(format, i))
	}
	return strings.Join(faults, " ")
}

// A fieldCase is a machine of a kind that is met in the field, with what check must make of it.
type fieldCase struct {
	name            string
	machine, faults string
	gpus            int
	devices         string
	verdict         report.Verdict
	// want is all the findings, and says is in the message or the advice of the first.
	want, says string
	// unchecked is what is inconclusive.
	unchecked string
}

var mustFail = []fieldCase{
	{
		name:    "one of two nodes has a twentieth of its network",
		machine: "hgx-h100:2", faults: "nic-slow:node=1,factor=0.05",
		want: fail(report.CodeSlow, "sim0", "sim1"), says: "5% of the 50.0 GB/s",
	},
	{
		name:    "a whole rail is slow",
		machine: "gb200:3", faults: onEach(3, "nic-slow:node=%d,nic=2,factor=0.05"),
		want: fail(report.CodeSlow, "sim0/nic2", "sim1/nic2", "sim2/nic2"),
	},
	{
		name:    "a slow NIC behind an older slot",
		machine: "hgx-h100:3", faults: "nic-slow:node=1,nic=3,factor=0.05 slot-gen:node=1,gpu=3,gen=4",
		want: together(fail(report.CodeSlow, "sim1/nic3"), warn(report.CodePCIeGen, "sim1/gpu3")),
	},
	{
		name:    "a slow NIC on guests",
		machine: "gb200:3", faults: "nic-slow:node=1,nic=1,factor=0.05 " + onEach(3, "guest:node=%d"), devices: "0,1",
		want: fail(report.CodeSlow, "sim1/nic1"),
	},
	{
		name:    "most nodes fall back",
		machine: "gb200:6", faults: onEach(4, "network-fallback:node=%d"),
		want: together(
			fail(report.CodeNetworkFallback, "sim0"), fail(report.CodeNetworkFallback, "sim1"),
			fail(report.CodeNetworkFallback, "sim2"), fail(report.CodeNetworkFallback, "sim3"),
		),
	},
	{
		name:    "a port is down on a node that is checked alone",
		machine: "hgx-h100", faults: "nic-down:nic=3",
		want: fail(report.CodeNICDown, "sim0/nic3"), says: "7 of the node's 8",
	},
	{
		name:    "a board alone has seven GPUs",
		machine: "hgx-h100", faults: "missing:gpu=6",
		want: fail(report.CodeMissingGPU, "sim0"), says: "is built with 8",
	},
	{
		name:    "a tray alone has three",
		machine: "gb200", faults: "missing:gpu=3",
		want: fail(report.CodeMissingGPU, "sim0"), says: "no board of this model",
	},
	{
		name:    "a module's port is narrow",
		machine: "hgx-h100", faults: "slot:gpu=1,lanes=1",
		want: fail(report.CodePCIeWidth, "sim0/gpu1"), says: "a module has no slot",
	},
	{
		name:    "a guest's GPU has a fiftieth of its rate",
		machine: "h100", faults: "guest slow:factor=0.02",
		want: fail(report.CodeSlow, "sim0/gpu0"),
	},
	{
		name:    "PCIe peers at 3.39 GB/s",
		machine: "h100-nvl", faults: "no-bridge acs",
		want: fail(report.CodeSlow, "sim0"), says: "ACS or the IOMMU",
	},
	{
		name:    "PCIe peers at 0.1 GB/s",
		machine: "pcie-4gpu", faults: "acs:rate=0.1",
		want: fail(report.CodeSlow, "sim0"), says: "ACS or the IOMMU",
	},
	{
		name:    "most GPUs are slow, and two show what they can do",
		machine: "hgx-h100", faults: onEach(6, "slow:gpu=%d,factor=0.88"), says: "12% short",
		want: together(
			fail(report.CodeSlow, "sim0/gpu0"), fail(report.CodeSlow, "sim0/gpu1"), fail(report.CodeSlow, "sim0/gpu2"),
			fail(report.CodeSlow, "sim0/gpu3"), fail(report.CodeSlow, "sim0/gpu4"), fail(report.CodeSlow, "sim0/gpu5"),
		),
	},
	{
		name:    "every NVLink of a node is down",
		machine: "hgx-h100", faults: onEach(8, "nvlink-down:gpu=%d,links=18"),
		want: fail(report.CodeNVLinkDown, "sim0"), says: "all 18 NVLinks of every GPU",
	},
	{
		name:    "the same in a job",
		machine: "gb200:3", faults: onEach(4, "nvlink-down:node=1,gpu=%d,links=18"),
		want: fail(report.CodeNVLinkDown, "sim1"), says: "reseat the node",
	},
	{
		name:    "the same without NVML",
		machine: "hgx-h100", faults: "no-nvml " + onEach(8, "nvlink-down:gpu=%d,links=18"),
		want: together(fail(report.CodeSlow, "sim0"), info(report.CodeNoNVML, "sim0")), says: "an H100 should read",
	},
	{
		name:    "a dead NVSwitch",
		machine: "hgx-h100", faults: onEach(8, "nvlink-down:gpu=%d,links=5"),
		want: fail(report.CodeNVLinkDown, "sim0"), says: "points to an NVSwitch; down: 13, 14, 15, 16, 17",
	},
	{
		name:    "a dead NVSwitch, and a GPU that lacks more",
		machine: "gb200", faults: "nvlink-down:gpu=2,links=5 " + onEach(4, "nvlink-down:gpu=%d,links=2"),
		want: together(fail(report.CodeNVLinkDown, "sim0"), fail(report.CodeNVLinkDown, "sim0/gpu2")), says: "down: 16, 17",
	},
	{
		name:    "a dead NVSwitch of a rack",
		machine: "gb200:2",
		faults:  onEach(4, "nvlink-down:gpu=%d,links=2") + " " + onEach(4, "nvlink-down:node=1,gpu=%d,links=2"),
		want:    fail(report.CodeNVLinkDown, "sim0", "sim1"), says: "an NVSwitch of the rack; down: 16, 17",
	},
	{
		name:    "the only selected GPUs lack links that the others have",
		machine: "hgx-h100", faults: onEach(2, "nvlink-down:gpu=%d,links=5"), devices: "0,1",
		want: together(fail(report.CodeNVLinkDown, "sim0/gpu0"), fail(report.CodeNVLinkDown, "sim0/gpu1")),
	},
	{
		name:    "a bridge has lost links",
		machine: "h100-nvl", faults: "nvlink-down:gpu=3,links=4",
		want: fail(report.CodeNVLinkDown, "sim0/gpu2", "sim0/gpu3"), says: "bridge",
	},
	{
		name:    "a GPU fell off the bus",
		machine: "hgx-h100", faults: "off-bus:gpu=6",
		want: fail(report.CodeMissingGPU, "sim0"), says: "0000:ba:00.0",
	},
	{
		name:    "the same without NVML",
		machine: "hgx-h100", faults: "off-bus:gpu=6 no-nvml",
		want: together(fail(report.CodeMissingGPU, "sim0"), info(report.CodeNoNVML, "sim0")), says: "0000:ba:00.0",
	},
	{
		name:    "a board has fewer GPUs than its like",
		machine: "hgx-h100:4", faults: "missing:node=2,gpu=6",
		want: fail(report.CodeMissingGPU, "sim2"), says: "none at 0000:ba:00.0",
	},
	{
		name:    "a node has fewer GPUs than it must",
		machine: "rtx-4gpu", faults: "missing:gpu=1", gpus: 4,
		want: fail(report.CodeMissingGPU, "sim0"), says: "--gpus asks for 4",
	},
	{
		name:    "a node lacks a GPU that is named",
		machine: "rtx-4gpu:2", faults: "missing:node=1,gpu=1", devices: "0-3",
		want: fail(report.CodeMissingGPU, "sim1"), says: "no GPU 3",
	},
	{
		name:    "fabric registration is stuck",
		machine: "hgx-h100", faults: "fabric-stuck:gpu=1",
		want: fail(report.CodeFabric, "sim0/gpu1"), says: "has not finished",
	},
	{
		name:    "fabric registration has failed on every GPU",
		machine: "gb200:2", faults: onEach(4, "fabric-failed:node=1,gpu=%d"),
		want: fail(report.CodeFabric, "sim1"), says: "failed",
	},
	{
		name:    "the fabric is unhealthy",
		machine: "gb200", faults: "fabric-unhealthy:gpu=3",
		want: fail(report.CodeFabric, "sim0/gpu3"), says: "route-unhealthy",
	},
	{
		name:    "an uplink trained narrow",
		machine: "hgx-h100", faults: "uplink:gpu=3,lanes=8",
		want: fail(report.CodePCIeWidth, "sim0/gpu3"), says: "from port 0000:",
	},
	{
		name:    "an uplink of two GPUs trained slow",
		machine: "pcie-4gpu", faults: "uplink-gen:gpu=3,gen=2",
		want: fail(report.CodePCIeGen, "sim0/gpu2", "sim0/gpu3"), says: "above 2 GPU(s) runs at Gen2",
	},
	{
		name:    "a module is narrow",
		machine: "hgx-h100", faults: "pcie-width:gpu=3",
		want: fail(report.CodePCIeWidth, "sim0/gpu3"), says: "the module or its baseboard",
	},
	{
		name:    "a card is narrow",
		machine: "rtx-4gpu", faults: "pcie-width:gpu=3",
		want: fail(report.CodePCIeWidth, "sim0/gpu3"), says: "reseat the card and its riser",
	},
	{
		name:    "PCIe peers are slow on one node of several",
		machine: "h100-nvl:3", faults: "acs:node=1",
		want: fail(report.CodeSlow, "sim1"), says: "ACS or the IOMMU",
	},
	{
		name:    "the power brake",
		machine: "hgx-h100", faults: "power-brake:gpu=2",
		want: fail(report.CodeThrottled, "sim0/gpu2"), says: "power brake",
	},
	{
		name:    "slower than its clocks explain",
		machine: "hgx-h100", faults: "throttle:gpu=3 slow:gpu=3,factor=0.3",
		want: together(fail(report.CodeSlow, "sim0/gpu3"), warn(report.CodeThrottled, "sim0/gpu3")),
		says: "the clocks fell by only 30%",
	},
	{
		name:    "busy, and narrow as well",
		machine: "h100", faults: "busy pcie-width",
		want:      together(fail(report.CodePCIeWidth, "sim0/gpu0"), warn(report.CodeBusy, "sim0/gpu0")),
		unchecked: "gpu-memory [sim0/gpu0]",
	},
	{
		name:    "uncorrectable ECC errors",
		machine: "hgx-h100", faults: "ecc:gpu=2",
		want: fail(report.CodeMemoryErrors, "sim0/gpu2"), says: "2 uncorrectable",
	},
	{
		name:    "a failed row remap",
		machine: "h100", faults: "remap-failed",
		want: fail(report.CodeMemoryErrors, "sim0/gpu0"), says: "return it",
	},
	{
		name:    "PCIe replays climb",
		machine: "hgx-h100", faults: "link-errors:gpu=2",
		want: fail(report.CodeLinkErrors, "sim0/gpu2"), says: "replays (a healthy one at most 31)",
	},
	{
		name:    "NVLink errors climb",
		machine: "gb200", faults: "nvlink-errors:gpu=2",
		want: fail(report.CodeLinkErrors, "sim0/gpu2"), says: "its NVLinks",
	},
	{
		name:    "C2C errors climb",
		machine: "gh200", faults: "link-errors",
		want: fail(report.CodeLinkErrors, "sim0/gpu0"), says: "its C2C links",
	},
	{
		name:    "no NVML, and one GPU's peer copies are low",
		machine: "hgx-h100", faults: "no-nvml nvlink-down:gpu=3,links=7",
		want: together(fail(report.CodeSlow, "sim0/gpu3"), info(report.CodeNoNVML, "sim0")), says: "39% short",
	},
	{
		name:    "half of the C2C links are down",
		machine: "gh200", faults: "c2c-down:links=5",
		want: fail(report.CodeNVLinkDown, "sim0/gpu0"), says: "carry 225 GB/s, and should carry 450",
	},
}

var mustNotFail = []fieldCase{
	{
		name:    "a busy GPU reads low",
		machine: "hgx-h100", faults: "busy:gpu=2",
		verdict: report.VerdictUnknown, want: warn(report.CodeBusy, "sim0/gpu2"),
		unchecked: "peer-link [sim0/gpu2]; host-link [sim0/gpu2]; gpu-memory [sim0/gpu2]",
	},
	{
		name:    "the only GPU is busy",
		machine: "h100", faults: "busy",
		verdict: report.VerdictUnknown, want: warn(report.CodeBusy, "sim0/gpu0"),
		unchecked: "host-link [sim0/gpu0]; gpu-memory [sim0/gpu0]",
	},
	{
		name:    "nothing can cross the NVLink domain",
		machine: "gb200:2", faults: "no-imex no-imex:node=1",
		verdict: report.VerdictUnknown, want: together(warn(report.CodeIMEX, "sim0"), warn(report.CodeIMEX, "sim1")),
		unchecked: "nvlink-domain [sim0 sim1]",
	},
	{
		name:    "one node cannot cross it",
		machine: "gb200:3", faults: "no-imex:node=1",
		verdict: report.VerdictWarn, want: warn(report.CodeIMEX, "sim1"),
	},
	{
		name:    "no NVML, and peer access is refused on a switch board",
		machine: "hgx-h100", faults: "no-nvml fabric-stuck:gpu=1",
		verdict: report.VerdictUnknown, want: info(report.CodeNoNVML, "sim0"), unchecked: "peer-link [sim0]",
	},
	{
		name:    "PCIe peers slower than a copy through the host",
		machine: "pcie-4gpu", faults: "acs:rate=9.9",
		verdict: report.VerdictUnknown, want: warn(report.CodeSlow, "sim0"), says: "ACS or the IOMMU",
		unchecked: "peer-link [sim0]",
	},
	{
		name:    "a desktop's memory does not fill the link",
		machine: "rtx-4gpu", faults: "slow:factor=0.8", devices: "0",
		verdict: report.VerdictWarn, want: warn(report.CodeSlow, "sim0/gpu0"), says: "a desktop's memory",
	},
	{
		name:    "a card whose link cannot be seen is very slow",
		machine: "pcie-4gpu", faults: "no-nvml slot:lanes=1", devices: "0",
		verdict: report.VerdictUnknown, want: together(warn(report.CodeSlow, "sim0/gpu0"), info(report.CodeNoNVML, "sim0")),
		says: "save a baseline", unchecked: "host-link [sim0/gpu0]",
	},
	{
		name:    "a lone GPU waits for the fabric",
		machine: "hgx-h100", faults: "guest fabric-stuck:gpu=7 " + onEach(7, "missing:gpu=%d"),
		verdict: report.VerdictWarn, want: warn(report.CodeFabric, "sim0/gpu0"),
	},
	{
		name:    "every NIC is at 65 %",
		machine: "gb200:3", faults: onEach(3, "nic-slow:node=%d,factor=0.65"),
		verdict: report.VerdictWarn, want: warn(report.CodeSlow, "sim0", "sim1", "sim2"),
		says: "a healthy one carries at least",
	},
	{
		name:    "GPUs with RDMA NICs have no NCCL",
		machine: "gb200:3", faults: "no-nccl",
		verdict: report.VerdictUnknown, want: info(report.CodeNoNCCL, "sim0", "sim1", "sim2"),
		unchecked: "rail [sim0 sim1 sim2]",
	},
	{
		name:    "half of a node's rails may be left without cables",
		machine: "gb200", faults: "nic-down:nic=1 nic-down:nic=3",
		verdict: report.VerdictWarn,
		want:    together(warn(report.CodeNICDown, "sim0/nic1"), warn(report.CodeNICDown, "sim0/nic3")),
	},
	{
		name:    "another driver version",
		machine: "h100:3", faults: "driver-version:node=0",
		verdict: report.VerdictWarn, want: warn(report.CodeMixedDrivers, "sim0"), says: "on 2 node(s)",
	},
	{
		name:    "a narrow hop by design",
		machine: "h100-cloud", devices: "0",
		verdict: report.VerdictOK, want: info(report.CodePCIeWidth, "sim0/gpu0"),
		says: "built as PCIe Gen4 x8, at port 0000:",
	},
	{
		name:    "a card on an older CPU",
		machine: "h100", faults: "slot-gen:gen=3",
		verdict: report.VerdictOK, want: info(report.CodePCIeGen, "sim0/gpu0"), says: "all that its slot allows",
	},
	{name: "12 of 18 NVLinks by design", machine: "h100-nvl", verdict: report.VerdictOK},
	{name: "bridgeable cards without bridges", machine: "h100-nvl", faults: "no-bridge", verdict: report.VerdictOK},
	{name: "a superchip alone", machine: "gh200", verdict: report.VerdictOK},
	{name: "old counts that stand still", machine: "hgx-h100", faults: "old-errors:gpu=2", verdict: report.VerdictOK},
	{
		name:    "a guest with one GPU of a switch board",
		machine: "hgx-h100", faults: "guest nvlink-down:gpu=7,links=18 " + onEach(7, "missing:gpu=%d"),
		verdict: report.VerdictOK,
	},
	{
		name:    "like cards in unlike slots",
		machine: "rtx-4gpu", faults: "slot:gpu=1,lanes=4",
		verdict: report.VerdictWarn, want: warn(report.CodePCIeWidth, "sim0/gpu1"),
		says: "x4, which is all that its slot allows",
	},
	{
		name:    "PCIe siblings 10 % apart",
		machine: "rtx-4gpu", faults: "slow:gpu=1,factor=0.9",
		verdict: report.VerdictWarn, want: warn(report.CodeSlow, "sim0/gpu1"),
	},
	{
		name:    "a guest that cannot see a narrow switch",
		machine: "pcie-4gpu", faults: "guest uplink:gpu=3,lanes=8",
		verdict: report.VerdictUnknown, says: "baseline",
		want:      together(warn(report.CodeSlow, "sim0/gpu2"), warn(report.CodeSlow, "sim0/gpu3")),
		unchecked: "peer-link [sim0/gpu2 sim0/gpu3]; host-link [sim0/gpu2 sim0/gpu3]",
	},
	{
		name:    "a guest that cannot see its sockets",
		machine: "rtx-4gpu", faults: "guest",
		verdict: report.VerdictWarn, says: "baseline",
		want: together(warn(report.CodeSlow, "sim0/gpu2"), warn(report.CodeSlow, "sim0/gpu3")),
	},
	{
		name:    "an allocation of unequal GPU counts",
		machine: "hgx-h100:2", faults: "container:node=1,gpu=2 vfio:node=1,gpu=3", gpus: 8,
		verdict: report.VerdictOK,
	},
	{
		name:    "machines with unequal numbers of cards",
		machine: "rtx-4gpu:2", faults: "missing",
		verdict: report.VerdictWarn, want: warn(report.CodeMissingGPU, "sim0"),
	},
}

func (c fieldCase) test(t *testing.T) {
	o := simulated(c.machine, strings.Fields(c.faults)...)
	o.GPUs = c.gpus
	o.Devices = strings.Fields(c.devices)
	r := check(t, o)
	if r.Verdict != c.verdict || findings(r) != c.want {
		t.Fatalf("got %s with %s, want %s with %s\n%+v", r.Verdict, findings(r), c.verdict, c.want, r.Findings)
	}
	if c.says != "" && !strings.Contains(r.Findings[0].Message+"\n"+r.Findings[0].Advice, c.says) {
		t.Errorf("the finding does not say %q: %+v", c.says, r.Findings[0])
	}
	var unchecked []string
	for _, u := range r.Unchecked {
		if u.Inconclusive {
			unchecked = append(unchecked, fmt.Sprint(u.What, " ", u.Where))
		}
	}
	if together(unchecked...) != c.unchecked {
		t.Errorf("got %q as inconclusive, want %q", together(unchecked...), c.unchecked)
	}
	again := reparse(t, r)
	bench.Judge(again)
	if diff := cmp.Diff(reparse(t, r), again); diff != "" {
		t.Errorf("judged again (-live +saved):\n%s", diff)
	}
}

func TestMachinesThatMustFail(t *testing.T) {
	for _, c := range mustFail {
		c.verdict = report.VerdictFail
		t.Run(c.name, c.test)
	}
}

func TestMachinesThatMustNotFail(t *testing.T) {
	for _, c := range mustNotFail {
		t.Run(c.name, c.test)
	}
}

func TestEachNodeHasItsOwnVerdict(t *testing.T) {
	r := check(t, simulated("gb200:4", "hang:node=0,gpu=1", "busy:node=1,gpu=2", "throttle:node=2,gpu=3"))
	var got []report.Verdict
	for _, n := range r.Nodes {
		got = append(got, n.Verdict)
	}
	want := []report.Verdict{report.VerdictFail, report.VerdictUnknown, report.VerdictWarn, report.VerdictOK}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v: %s", got, want, findings(r))
	}
}

func TestABusyGPUThatReadsWellIsShownHealthy(t *testing.T) {
	r := check(t, simulated("hgx-h100"))
	r.Nodes[0].GPUs[2].Processes = 1
	bench.Judge(r)
	if r.Verdict != report.VerdictOK || len(r.Unchecked) > 0 || findings(r) != info(report.CodeBusy, "sim0/gpu2") {
		t.Errorf("%s with %s, and %+v unchecked", r.Verdict, findings(r), r.Unchecked)
	}
}

func TestAFindingNamesTheCardWhateverItsIndex(t *testing.T) {
	whole := check(t, simulated("hgx-h100")).Nodes[0].GPUs[5]
	t.Setenv("CUDA_VISIBLE_DEVICES", "4,5")
	r := check(t, simulated("hgx-h100", "pcie-width:gpu=5"))
	want := []report.Device{{
		Place: "sim0/gpu1", UUID: whole.UUID, PCI: whole.PCI, Serial: whole.Board.Serial, ModuleID: whole.Board.ModuleID,
	}}
	if diff := cmp.Diff(want, r.Findings[0].Devices); diff != "" || want[0].Serial == "" {
		t.Errorf("%+v: %s", want, diff)
	}
}

func TestACellShowsItsShareOfTheWholeLink(t *testing.T) {
	for _, c := range []struct {
		machine, fault string
		src, dst       report.Place
		full, share    float64
	}{
		{machine: "hgx-h100", fault: "pcie-width:lanes=8", src: "sim0/host0", dst: "sim0/gpu0", full: 63.02, share: 0.439},
		{machine: "hgx-h100", fault: "uplink:lanes=4", src: "sim0/host0", dst: "sim0/gpu0", full: 63.02, share: 0.219},
		{machine: "hgx-h100", fault: "nvlink-down:links=9", src: "sim0/gpu1", dst: "sim0/gpu0", full: 450, share: 0.438},
		{machine: "hgx-h100", fault: "nvlink-down:links=18", src: "sim0/gpu1", dst: "sim0/gpu0", full: 450, share: 0.082},
		{machine: "gh200", fault: "c2c-down:links=5", src: "sim0/host0", dst: "sim0/gpu0", full: 450, share: 0.411},
	} {
		r := check(t, simulated(c.machine, c.fault))
		got := cells(r, func(cell report.Cell) bool { return cell.Src == c.src && cell.Dst == c.dst })[0]
		if got.FullCeiling != c.full || !near(got.FullShare, c.share) || got.Verdict != report.VerdictFail {
			t.Errorf("%s: %s at %g of %g", c.fault, got.Verdict, got.FullShare, got.FullCeiling)
		}
		marked := cells(r, func(cell report.Cell) bool { return cell.FullShare > 0 && !touches(cell, "sim0/gpu0") })
		if len(marked) > 0 {
			t.Errorf("%s: a healthy link has a full share: %+v", c.fault, marked[0])
		}
	}
}

func TestTheNarrowestHopSetsTheCeiling(t *testing.T) {
	r := check(t, simulated("h100-cloud"))
	c := r.Tests[0].Cells[0]
	port := r.Nodes[0].GPUs[0].PCIe.Hops[0].Port
	if r.Verdict != report.VerdictOK || c.Ceiling != 15.75 || c.Link != "PCIe Gen4 x8 at "+port {
		t.Errorf("%s, with the ceiling %g of %s", r.Verdict, c.Ceiling, c.Link)
	}
}

// checkAgainst holds a machine against a baseline, both as it runs and from its saved report.
func checkAgainst(t *testing.T, o bench.Options, baseline *report.Report) *report.Report {
	t.Helper()
	r, err := bench.Check(t.Context(), o, baseline)
	if err != nil {
		t.Fatal(err)
	}
	saved := reparse(t, check(t, o))
	for range 2 {
		if err := bench.JudgeAgainst(saved, baseline); err != nil {
			t.Fatal(err)
		}
		if findings(saved) != findings(r) {
			t.Errorf("the saved report has %s, and the run had %s", findings(saved), findings(r))
		}
	}
	return r
}

func TestASubsetMatchesTheBaselineOfTheWhole(t *testing.T) {
	baseline := check(t, simulated("hgx-h100"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "4,5")
	r := checkAgainst(t, simulated("hgx-h100"), baseline)
	if r.Verdict != report.VerdictOK || len(r.Unchecked) != 1 || r.Unchecked[0].What != report.AspectOtherGPUs {
		t.Errorf("%s with %s, and %+v unchecked", r.Verdict, findings(r), r.Unchecked)
	}
}

func TestABaselineThatFailedIsAWarning(t *testing.T) {
	r := checkAgainst(t, simulated("h100"), check(t, simulated("h100", "pcie-width")))
	if r.Verdict != report.VerdictWarn || findings(r) != warn(report.CodeBaseline) {
		t.Errorf("%s with %s", r.Verdict, findings(r))
	}
}

func TestABaselinesAbsentNodeIsNamed(t *testing.T) {
	baseline := check(t, simulated("h100:8"))
	r := checkAgainst(t, simulated("h100:7"), baseline)
	if r.Verdict != report.VerdictOK || findings(r) != info(report.CodeBaseline, "sim7") {
		t.Errorf("%s with %s", r.Verdict, findings(r))
	}
	alone := checkAgainst(t, simulated("h100"), baseline)
	if findings(alone) != "" {
		t.Errorf("one node against a fleet's baseline: %s", findings(alone))
	}
}

func TestANegativeNumberOfGPUsIsRefused(t *testing.T) {
	_, err := bench.Check(t.Context(), bench.Options{Simulate: "h100", GPUs: -1}, nil)
	refused, ok := errors.AsType[*bench.OptionError](err)
	if !ok || refused.Flag != "--gpus" {
		t.Errorf("got %v", err)
	}
}

func TestAnOlderRunsFaultIsNamedWithItsRunAndItsGPU(t *testing.T) {
	runs := []*report.Report{
		check(t, simulated("hgx-h100")),
		check(t, simulated("hgx-h100", "corrupt:gpu=3", "off-bus:gpu=7")),
		check(t, simulated("hgx-h100")),
	}
	for i, r := range runs {
		r.StartedAt = time.Date(2026, 1, 5, 12, i, 0, 0, time.UTC)
	}
	merged, err := report.Merge(runs...)
	if err != nil {
		t.Fatal(err)
	}
	bench.Judge(merged)
	if findings(merged) != info(report.CodeMeasuredTwice, "sim0") {
		t.Fatal(findings(merged))
	}
	f := merged.Findings[0]
	const when = " in run 2 (2026-01-05 12:01:00 UTC)"
	if !strings.HasSuffix(f.Message, "faults: missing-gpu at sim0"+when+", corrupt at sim0/gpu3"+when) {
		t.Error(f.Message)
	}
	if len(f.Devices) != 1 || f.Devices[0].UUID != merged.Nodes[0].GPUs[3].UUID {
		t.Errorf("%+v", f.Devices)
	}
}
