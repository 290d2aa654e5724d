//go:build kernellab

package kernellab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"

	"gpubw/bench/report"
)

const devices = "/sys/bus/pci/devices/"

// The devices of testdata/pci.qemu.
const (
	switchedGPU     = "0000:23:00.0"
	switchedSibling = "0000:24:00.0"
	switchedNIC     = "0000:25:00.0"
	switchRootPort  = "0000:20:00.0"
	switchUplink    = "0000:21:00.0"

	directGPU  = "0000:41:00.0"
	directPort = "0000:40:00.0"

	degradedGPU      = "0000:44:00.0"
	degradedRootPort = "0000:40:01.0"
	degradedUplink   = "0000:42:00.0"
	degradedSlot     = "0000:43:00.0"
)

// setUpPCI makes QEMU's devices look like NVIDIA's GPUs behind Broadcom's ports, since gpubw knows QEMU's own for what
// they are. QEMU cannot change a vendor or a class, so those files are covered with others. All else is the kernel's.
func setUpPCI() error {
	errs := []error{loadNVIDIADriver(), mountCgroup1(), shell("modprobe -a vfio-pci aer_inject e1000e; dmesg -n 1")}
	errs = append(errs, nameInterfaces())
	for _, gpu := range []string{switchedGPU, switchedSibling, directGPU, degradedGPU} {
		errs = append(errs, cover(gpu, "vendor", "0x10de"), cover(gpu, "class", "0x030200"), bind(gpu, "nvidia"))
	}
	ports, err := os.ReadDir("/sys/bus/pci/drivers/pcieport")
	for _, port := range ports {
		if strings.HasPrefix(port.Name(), "0000:") {
			errs = append(errs, cover(port.Name(), "vendor", "0x1000"))
		}
	}
	return errors.Join(append(errs, err)...)
}

// cover hides one of a device's files behind another.
func cover(device, file, text string) error {
	source := "/run/" + device + "-" + file
	return errors.Join(write(source, text+"\n"), unix.Mount(source, devices+device+"/"+file, "", unix.MS_BIND, ""))
}

// loadNVIDIADriver loads pci-stub, which holds a device and does nothing with it, under the name of NVIDIA's driver.
func loadNVIDIADriver() error {
	module, err := exec.Command("sh", "-c", "xz -dcf $(modinfo -b /kernel -n pci-stub)").Output()
	if err != nil {
		return fmt.Errorf("reading pci-stub: %w", err)
	}
	module = bytes.ReplaceAll(module, []byte("pci-stub\x00"), []byte("nvidia\x00\x00\x00"))
	// The kernel takes a module that has no signature, but not one whose signature is wrong.
	return unix.InitModule(bytes.TrimSuffix(module, []byte("~Module signature appended~\n")), "")
}

func bind(device, driver string) error {
	_ = write(devices+device+"/driver/unbind", device) // it may have none
	return errors.Join(write(devices+device+"/driver_override", driver), write("/sys/bus/pci/drivers_probe", device))
}

func TestTree(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedGPU, switchedSibling, directGPU, degradedGPU)
	node := gpubw(t, "gpubw doctor").node()
	want := [][]report.Hop{
		{{Port: switchRootPort, Switch: switchUplink, Gen: 1, Width: 1, MaxGen: 1, MaxWidth: 1}},
		{{Port: switchRootPort, Switch: switchUplink, Gen: 1, Width: 1, MaxGen: 1, MaxWidth: 1}},
		nil,
		{{Port: degradedRootPort, Switch: degradedUplink, Gen: 1, Width: 1, MaxGen: 4, MaxWidth: 16}},
	}
	var hops [][]report.Hop
	var nodes []int
	for _, g := range node.GPUs {
		hops = append(hops, g.PCIe.Hops)
		nodes = append(nodes, *g.NUMA)
	}
	var routes []report.Route
	for _, g := range []report.GPU{node.GPUs[0], node.GPUs[2]} {
		for _, peer := range g.Peers {
			routes = append(routes, peer.Route)
		}
	}
	wantRoutes := []report.Route{
		report.ViaPCIeSwitch, report.ViaSystem, report.ViaSystem,
		report.ViaSystem, report.ViaSystem, report.ViaHostBridge,
	}
	diff := cmp.Diff(want, hops, cmpopts.IgnoreFields(report.Hop{}, "Errors")) +
		cmp.Diff([]int{0, 0, 1, 1}, nodes) + cmp.Diff(wantRoutes, routes) + cmp.Diff("translated", node.IOMMU)
	if diff != "" {
		t.Error(diff)
	}
}

// underLoad measures until the links of every GPU have been read while a copy ran. On a busy host, a burst can be
// over before gpubw gets to look.
func underLoad(t *testing.T) (r result) {
	await(t, "a reading of the links under load", func() bool {
		r = gpubw(t, "gpubw -t host_to_device_memcpy_sm -b 64KiB -i 10")
		return !slices.ContainsFunc(r.node().GPUs, func(g report.GPU) bool { return !g.PCIe.UnderLoad })
	})
	return r
}

// The ceiling of Gen1 x1 is 0.25 GB/s.
const (
	withinTheHop = 0.21
	beyondTheHop = 1.0
)

func TestNarrowHops(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedGPU, degradedGPU)
	r := underLoad(t).judgedAt(withinTheHop)
	f := r.wantFinding(report.CodePCIeWidth, report.SeverityFail, degradedRootPort)
	wantPlaces(t, f, "pci/gpu1")
	f = r.wantFinding(report.CodePCIeWidth, report.SeverityInfo, switchRootPort)
	wantPlaces(t, f, "pci/gpu0")
}

func wantPlaces(t *testing.T, f report.Finding, places ...report.Place) {
	t.Helper()
	if !slices.Equal(f.Where, places) {
		t.Errorf("%s is at %v, want %v", f.Code, f.Where, places)
	}
}

func wantBus(t *testing.T, r result, states ...report.BusState) {
	t.Helper()
	var got []report.BusState
	for _, g := range r.node().Bus.GPUs {
		got = append(got, g.State)
	}
	if !slices.Equal(got, states) {
		t.Errorf("the GPUs on the bus are %v, want %v", got, states)
	}
}

func TestGPUIsSetAsideForAGuest(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedGPU, directGPU)
	must(t, bind(switchedSibling, "vfio-pci"))
	defer func() { must(t, bind(switchedSibling, "nvidia")) }()
	r := gpubw(t, "gpubw doctor --devices 0")
	wantBus(t, r, report.BusSelected, report.BusVFIO, report.BusUnselected, report.BusHidden)
	r.wantNoWarning(report.CodeMissingGPU)
}

func TestGPUHasNoDriver(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedGPU)
	must(t, write(devices+switchedSibling+"/driver/unbind", switchedSibling))
	defer func() { must(t, bind(switchedSibling, "nvidia")) }()
	wantBus(t, gpubw(t, "gpubw doctor"), report.BusSelected, report.BusLost, report.BusHidden, report.BusHidden)
}

func TestSlotHasNoPower(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedGPU)
	t.Setenv("KERNELLAB_SMALL_GPUS", "1")
	// This is the power controller's bit in the slot control register. The kernel is not told.
	const power = "setpci -s " + degradedSlot + " CAP_EXP+18.w="
	change(t, power+"0400:0400", power+"0000:0400")
	r := gpubw(t, "gpubw check")
	wantBus(t, r, report.BusSelected, report.BusHidden, report.BusHidden, report.BusLost)
	r.wantFinding(report.CodeMissingGPU, report.SeverityFail, degradedGPU)
}
