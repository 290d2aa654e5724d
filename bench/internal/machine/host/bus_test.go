package host

import (
	"io/fs"
	"maps"
	"path"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// pciTree holds the files of some PCI devices.
type pciTree map[string]string

// add puts a device below its parents, which are written as in "pci0000:00/0000:00:01.0".
func (tree pciTree) add(parents, address string, files map[string]string) {
	folder := path.Join("devices", parents, address)
	tree[pciDevices+address] = "-> ../../../" + folder
	for name, text := range files {
		tree["sys/"+folder+"/"+name] = text
	}
}

func linkFiles(maxSpeed, speed, width string) map[string]string {
	return map[string]string{
		"max_link_speed": maxSpeed + " GT/s PCIe", "max_link_width": "16",
		"current_link_speed": speed + " GT/s PCIe", "current_link_width": width,
	}
}

// gpuBehindTwoSwitches has a Gen4 CPU, and a link between the switches that has trained to x8.
func gpuBehindTwoSwitches(rootPort map[string]string) pciTree {
	tree := pciTree{}
	parents := "pci0000:00"
	root := linkFiles("16.0", "16.0", "16")
	maps.Copy(root, rootPort)
	for _, device := range []struct {
		address string
		files   map[string]string
	}{
		{address: "root", files: root},
		{address: "up1", files: linkFiles("32.0", "16.0", "16")},
		{address: "down1", files: linkFiles("32.0", "32.0", "8")},
		{address: "up2", files: linkFiles("32.0", "32.0", "8")},
		{address: "down2", files: linkFiles("32.0", "2.5", "16")},
		{address: "gpu", files: linkFiles("32.0", "2.5", "16")},
	} {
		tree.add(parents, device.address, device.files)
		parents += "/" + device.address
	}
	return tree
}

func TestHops(t *testing.T) {
	upper := report.Hop{Port: "root", Switch: "up1", Gen: 4, Width: 16, MaxGen: 4, MaxWidth: 16}
	lower := report.Hop{Port: "down1", Switch: "up2", Gen: 5, Width: 8, MaxGen: 5, MaxWidth: 16}
	for name, c := range map[string]struct {
		rootPort map[string]string
		want     []report.Hop
	}{
		"bare metal":       {want: []report.Hop{upper, lower}},
		"QEMU's root port": {rootPort: map[string]string{"vendor": "0x1b36"}, want: []report.Hop{lower}},
		"an unknown speed": {rootPort: map[string]string{"max_link_speed": "Unknown"}, want: []report.Hop{lower}},
	} {
		_, bus := system(gpuBehindTwoSwitches(c.rootPort)).PCI("gpu")
		diff := cmp.Diff(c.want, bus.Hops)
		if diff != "" || bus.PortGen != 5 {
			t.Errorf("%s: the port is Gen%d\n%s", name, bus.PortGen, diff)
		}
	}

	guest := gpuBehindTwoSwitches(nil)
	guest["proc/cpuinfo"] = "flags : fpu hypervisor"
	_, bus := system(guest).PCI("gpu")
	if len(bus.Hops) != 2 || !bus.Hops[0].Virtual || bus.PortGen != 0 {
		t.Errorf("in a guest: %+v", bus)
	}
}

func TestScanBus(t *testing.T) {
	const allOnes = "\xff\xff\xff\xff"
	const drivers = "-> ../../../bus/pci/drivers/"
	tree := pciTree{}
	for address, changes := range map[string]map[string]string{
		"a": {"driver": drivers + "nvidia"},
		"b": {"driver": drivers + "nvgrace_gpu_vfio_pci", "config": allOnes},
		"c": {"driver": drivers + "nouveau"},

		"a virtual function": {"physfn": "-> ../a"},
		"its sound":          {"class": "0x040300"},
		"a Grace bridge":     {"class": "0x060400"},
		"an NVSwitch":        {"class": "0x068000"},
		"the BMC's display":  {"vendor": "0x1a03"},
	} {
		files := map[string]string{"vendor": "0x10de", "class": "0x030200", "device": "0x2330", "config": "\xde\x10"}
		maps.Copy(files, changes)
		tree.add("pci0000:00", address, files)
	}
	want := machine.BusScan{NVSwitches: 1, GPUs: []machine.BusDevice{
		{PCI: "a", DeviceID: "2330", Driver: machine.DriverNVIDIA},
		{PCI: "b", DeviceID: "2330", Driver: machine.DriverVFIO},
		{PCI: "c", DeviceID: "2330", Driver: machine.DriverOther},
	}}
	diff := cmp.Diff(want, system(tree).ScanBus())
	if diff != "" {
		t.Error(diff)
	}
}

// refusingFS answers with an error when GPU 3's device file is opened.
type refusingFS struct {
	files fs.FS
	err   error
}

func (r refusingFS) Open(name string) (fs.File, error) {
	if name == "dev/nvidia3" {
		return nil, &fs.PathError{Op: "open", Path: name, Err: r.err}
	}
	return r.files.Open(name)
}

func TestAGPUThatFailsToStartIsNotAHiddenOne(t *testing.T) {
	files := system(map[string]string{"proc/driver/nvidia/gpus/a/information": "IRQ: \t 16\nDevice Minor: \t 3"}).Root
	for err, want := range map[syscall.Errno]bool{syscall.EIO: true, syscall.EPERM: false, syscall.ENOENT: false} {
		s := System{Root: refusingFS{files: files, err: err}}
		if s.FailsToStart("a") != want || s.FailsToStart("b") {
			t.Errorf("wrong about %v", err)
		}
	}
}
