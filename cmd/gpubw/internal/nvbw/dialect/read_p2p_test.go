package dialect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench/report"
)

const (
	p2pHeader = "[P2P (Peer-to-Peer) GPU Bandwidth Latency Test]\n" +
		"Device: 0, NVIDIA H100 PCIe, pciBusID: c2, pciDeviceID: 0, pciDomainID:0\n" +
		"Device: 1, NVIDIA H100 PCIe, pciBusID: d, pciDeviceID: 0, pciDomainID:1\n"
	disabled = "Unidirectional P2P=Disabled Bandwidth Matrix (GB/s)"
	writes   = "Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)"
)

// p2pMatrix prints a matrix of two GPUs, with its entries above and below the diagonal.
func p2pMatrix(title string, above, below float64) string {
	return fmt.Sprintf("%s\n   D\\D     0      1 \n     0 1600.00 %6.2f \n     1 %6.2f 1700.00 \n", title, above, below)
}

func p2pLatency(title string, above, below float64) string {
	return strings.Replace(p2pMatrix(title, above, below), `D\D`, "GPU", 1) +
		"\n   CPU     0      1 \n     0   2.50   7.00 \n     1   7.10   2.40 \n"
}

func byTest(r *report.Report) map[string]string {
	described := map[string]string{}
	for _, t := range r.Tests {
		cells := describe(&report.Report{Tests: []report.Test{t}})
		described[t.Name+" "+string(t.Unit)] = strings.ReplaceAll(cells, "unknown/", "")
	}
	return described
}

const localCells = "gpu0>gpu0 by gpu0 800; gpu1>gpu1 by gpu1 850"

func TestReadP2PSample(t *testing.T) {
	r := readOne(t, p2pHeader+
		"Device=0 CAN Access Peer Device=1\nDevice=1 CAN Access Peer Device=0\n"+
		p2pMatrix(disabled, 31, 32)+
		p2pMatrix(writes, 251, 252)+
		p2pMatrix("Unidirectional P2P=Enabled Bandwidth (P2P Reads) Matrix (GB/s)", 241, 242)+
		p2pMatrix("Bidirectional P2P=Disabled Bandwidth Matrix (GB/s)", 42, 44)+
		p2pMatrix("Bidirectional P2P=Enabled Bandwidth Matrix (GB/s)", 502, 504)+
		p2pLatency("P2P=Disabled Latency Matrix (us)", 16.01, 17.02)+
		p2pLatency("P2P=Enabled Latency (P2P Writes) Matrix (us)", 2.01, 2.02)+
		p2pLatency("P2P=Enabled Latency (P2P Reads) Matrix (us)", 2.11, 2.12))
	want := map[string]string{
		"device_local_copy GB/s":                 localCells,
		"device_to_device_memcpy_write_ce GB/s":  "gpu0>gpu1 by gpu0 251; gpu1>gpu0 by gpu1 252",
		peerRead + " GB/s":                       "gpu1>gpu0 by gpu0 241; gpu0>gpu1 by gpu1 242",
		bothWrite + " GB/s":                      "gpu0>gpu1 by gpu0 251/251; gpu1>gpu0 by gpu1 252/252",
		"p2p_disabled_memcpy GB/s":               "gpu0>gpu1 by gpu0 31; gpu1>gpu0 by gpu1 32",
		"p2p_disabled_bidirectional_memcpy GB/s": "gpu0>gpu1 by gpu0 21/21; gpu1>gpu0 by gpu1 22/22",
		"p2p_disabled_memcpy_latency ns":         "gpu0>gpu1 by gpu0 16010; gpu1>gpu0 by gpu1 17020",
		"p2p_enabled_memcpy_write_latency ns":    "gpu0>gpu1 by gpu0 2010; gpu1>gpu0 by gpu1 2020",
		"p2p_enabled_memcpy_read_latency ns":     "gpu1>gpu0 by gpu0 2110; gpu0>gpu1 by gpu1 2120",
	}
	if diff := cmp.Diff(want, byTest(r)); diff != "" {
		t.Error(diff)
	}
	wantGPU := report.GPU{Index: 1, Name: "NVIDIA H100 PCIe", PCI: "0001:0d:00.0", Peers: []report.Peer{{Access: true}}}
	if diff := cmp.Diff(wantGPU, r.Nodes[0].GPUs[1]); diff != "" || !r.Complete {
		t.Errorf("complete is %v: %s", r.Complete, diff)
	}
}

func TestP2PSampleWithoutPeerAccess(t *testing.T) {
	for _, access := range []string{
		"Device=0 CANNOT Access Peer Device=1\nDevice=1 CANNOT Access Peer Device=0\n",
		"P2P Connectivity Matrix\n     D\\D     0     1\n     0\t     1     0\n     1\t     0     1\n",
	} {
		want := map[string]string{
			"device_local_copy GB/s":                localCells,
			"device_to_device_memcpy_write_ce GB/s": "gpu0>gpu1 by gpu0 skipped; gpu1>gpu0 by gpu1 skipped",
			"p2p_disabled_memcpy GB/s":              "gpu0>gpu1 by gpu0 21; gpu1>gpu0 by gpu1 22",
		}
		r := readOne(t, p2pHeader+access+p2pMatrix(disabled, 21, 22)+p2pMatrix(writes, 21, 22))
		if diff := cmp.Diff(want, byTest(r)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOldP2PSamplesCopyToTheRow(t *testing.T) {
	want := map[string]string{
		"device_local_copy GB/s":   localCells,
		peerRead + " GB/s":         "gpu1>gpu0 by gpu0 11; gpu0>gpu1 by gpu1 12",
		"p2p_disabled_memcpy GB/s": "gpu1>gpu0 by gpu0 5; gpu0>gpu1 by gpu1 6",
	}
	r := readOne(t, p2pMatrix(disabled, 5, 6)+p2pMatrix("Unidirectional P2P=Enabled Bandwidth Matrix (GB/s)", 11, 12))
	if diff := cmp.Diff(want, byTest(r)); diff != "" {
		t.Error(diff)
	}
}

func TestAP2PSampleThatStopsIsAFailure(t *testing.T) {
	r := readOne(t, p2pHeader+p2pMatrix(disabled, 5, 6)+writes+"\nCuda failure test.cu:189: 'unspecified failure'\n")
	got := byTest(r)["device_to_device_memcpy_write_ce GB/s"]
	if got != "unknown>unknown by unknown failed device-error" || r.Complete {
		t.Errorf("got %s, and complete is %v", got, r.Complete)
	}
}

func TestAP2PMatrixThatIsCutShortIsLeftOut(t *testing.T) {
	cut, _, _ := strings.Cut(p2pMatrix(writes, 251, 252), "     1 252")
	results, gaps := outcome(read(t, p2pHeader+p2pMatrix(disabled, 5, 6)+cut)...)
	if strings.Contains(results, "251") || !strings.Contains(results, "gpu0 5") || !strings.HasPrefix(gaps, "line 8: ") {
		t.Errorf("got %s, with gaps %s", results, gaps)
	}
}

func TestSMCopyMakesPeerCopiesAKernels(t *testing.T) {
	r := readOne(t, "$ ./p2pBandwidthLatencyTest --p2p_read --sm_copy\n"+p2pHeader+
		p2pMatrix(disabled, 31, 32)+
		p2pMatrix(writes, 251, 252)+
		p2pMatrix("Unidirectional P2P=Enabled Bandwidth (P2P Reads) Matrix (GB/s)", 241, 242)+
		p2pMatrix("Bidirectional P2P=Enabled Bandwidth Matrix (GB/s)", 502, 504)+
		p2pLatency("P2P=Disabled Latency Matrix (us)", 16.01, 17.02)+
		p2pLatency("P2P=Enabled Latency (P2P Writes) Matrix (us)", 2.01, 2.02)+
		p2pLatency("P2P=Enabled Latency (P2P Reads) Matrix (us)", 2.11, 2.12))
	got := map[string]report.Engine{}
	for _, test := range r.Tests {
		got[test.Name] = test.Cells[0].Engine
	}
	want := map[string]report.Engine{
		"device_local_copy":                              report.EngineCE,
		"p2p_disabled_memcpy":                            report.EngineCE,
		"p2p_disabled_memcpy_latency":                    report.EngineCE,
		"device_to_device_memcpy_write_sm":               report.EngineSM,
		"device_to_device_memcpy_read_sm":                report.EngineSM,
		"device_to_device_bidirectional_memcpy_write_sm": report.EngineSM,
		"p2p_enabled_memcpy_write_latency_sm":            report.EngineSM,
		"p2p_enabled_memcpy_read_latency_sm":             report.EngineSM,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSMCopyCountsForTheRunOfItsCommand(t *testing.T) {
	const (
		plain  = "$ ./p2pBandwidthLatencyTest\n"
		smCopy = "$ ./p2pBandwidthLatencyTest --sm_copy\n"
	)
	matrix := p2pMatrix(writes, 251, 252)
	run := p2pHeader + matrix
	for _, c := range []struct{ name, text, want string }{
		{"a later run with no command", smCopy + run + run, "sm ce"},
		{"runs with commands", plain + run + smCopy + run + plain + run, "ce sm ce"},
		{"matrices with no header", smCopy + matrix + plain + matrix, "sm ce"},
		{"a command that printed nothing", smCopy + "No such file\n" + plain + run, "ce"},
		{"a command after the run", run + smCopy, "ce"},
		{"a pipe", "$ ./p2pBandwidthLatencyTest -sm_copy | tee p2pBandwidthLatencyTest.log\n" + run, "sm"},
		{"Windows", `C:\> p2pBandwidthLatencyTest.exe --numElems=80000000 --sm_copy` + "\n" + run, "sm"},
		{"prose", "With `p2pBandwidthLatencyTest —sm_copy` I get:\n" + run, "sm"},
		{"no line breaks", strings.ReplaceAll(smCopy+run, "\n", " ") + "\n", "sm"},
		{"prose that denies it", "I ran p2pBandwidthLatencyTest without --sm_copy\n" + run, "ce"},
		{"the help", "Usage:  p2pBandwidthLatencyTest [OPTION]...\n--sm_copy  Use kernels\n" + run, "ce"},
		{"another program's option", "$ ./other --sm_copy\n" + run, "ce"},
	} {
		var engines []string
		for _, run := range read(t, c.text) {
			for _, test := range run.Report.Tests {
				if strings.HasPrefix(test.Name, "device_to_device_") {
					engines = append(engines, string(test.Cells[0].Engine))
				}
			}
		}
		got := strings.Join(engines, " ")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnotherSamplesAccessLineChangesNothing(t *testing.T) {
	const stray = "Device=0 CANNOT Access Peer Device=1\n"
	for _, parts := range [][]string{
		{p2pHeader + p2pMatrix(disabled, 5, 6), p2pMatrix(writes, 251, 252)},
		{
			"nvbandwidth Version: v0.8\nDevice 0: NVIDIA L4\nDevice 1: NVIDIA L4\n",
			"Running " + upload + ".\n",
			"0 1\n0 24.00 25.00\nSUM " + upload + " 49.00\n",
		},
	} {
		want := readOne(t, strings.Join(parts, ""))
		got := readOne(t, stray+strings.Join(parts, stray)+stray)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAP2PSampleThatEndsInItsHeaderIsAGap(t *testing.T) {
	_, gaps := outcome(read(t, p2pHeader+"Device=0 CAN Access Peer Device=1\n")...)
	if !strings.Contains(gaps, "no results") {
		t.Errorf("got gaps %q", gaps)
	}
}
