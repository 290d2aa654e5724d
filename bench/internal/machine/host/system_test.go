package host

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench/internal/machine"
)

func system(files map[string]string, allowed ...int) System {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			root[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return System{Root: root, Allowed: allowed}
}

// These fakes are of systems that QEMU cannot be. internal/kernellab tests the rest against a real kernel.

func TestNodesWithGapsAndNoCPUsOnTheFirst(t *testing.T) {
	const node = "sys/devices/system/node/"
	const cpu = "sys/devices/system/cpu/"
	s := system(map[string]string{
		node + "online":         "0,2,8",
		node + "has_memory":     "0,8",
		node + "node0/cpulist":  "",
		node + "node2/cpulist":  "0-3",
		node + "node2/distance": "40 10 20",

		cpu + "cpu0/cache/index0/size":            "32K",
		cpu + "cpu0/cache/index3/size":            "1024K",
		cpu + "cpu0/cache/index3/shared_cpu_list": "0-1",
		cpu + "cpu1/cache/index3/size":            "1024K",
		cpu + "cpu1/cache/index3/shared_cpu_list": "0-1",
		cpu + "cpu2/cache/index3/size":            "1024K",
		cpu + "cpu2/cache/index3/shared_cpu_list": "2-3",
	})
	if s.CacheBytes() != 2<<20 || s.nearestMemory(2) != 8 {
		t.Errorf("the cache has %d bytes, and node %d is nearest", s.CacheBytes(), s.nearestMemory(2))
	}
}

const (
	cardAddress = "0000:18:00.0"
	cardFolder  = "sys/devices/pci0000:15/0000:15:01.0/" + cardAddress
	portFolder  = pciDevices + "0000:15:01.0"
)

// gpuBelowAPort describes an x16 GPU in a Gen4 x8 slot.
func gpuBelowAPort() map[string]string {
	return map[string]string{
		pciDevices + cardAddress:         "-> ../../../" + strings.TrimPrefix(cardFolder, "sys/"),
		cardFolder + "/numa_node":        "1",
		cardFolder + "/max_link_width":   "16",
		cardFolder + "/vendor":           "0x10de",
		cardFolder + "/class":            "0x030200",
		cardFolder + "/iommu_group/type": "DMA-FQ",
		portFolder + "/max_link_width":   "8",
		portFolder + "/max_link_speed":   "16.0 GT/s PCIe",
		"proc/cpuinfo":                   "flags : fpu",
	}
}

func TestPCI(t *testing.T) {
	for name, changes := range map[string]map[string]string{
		"an older kernel's format": {portFolder + "/max_link_speed": "16 GT/s"},
		"beside odd devices": {
			pciDevices + "0000:01:00.0":        "-> nowhere",
			pciDevices + "0000:02:00.0/vendor": "rubbish",
		},
	} {
		files := gpuBelowAPort()
		maps.Copy(files, changes)
		s := system(files)
		numa, bus := s.PCI(cardAddress)
		want := machine.Bus{CardWidth: 16, PortGen: 4, PortWidth: 8, Bridges: []string{"pci0000:15", "0000:15:01.0"}}
		diff := cmp.Diff(want, bus)
		if diff != "" || *numa != 1 || !s.HasNVIDIA() || s.IOMMU() != "translated" {
			t.Errorf("%s: NVIDIA %v, IOMMU %q\n%s", name, s.HasNVIDIA(), s.IOMMU(), diff)
		}
	}
}

func TestAnIOMMUThatAnOldKernelDoesNotDescribe(t *testing.T) {
	files := gpuBelowAPort()
	delete(files, cardFolder+"/iommu_group/type")
	files[cardFolder+"/iommu_group/reserved_regions"] = ""
	mode := system(files).IOMMU()
	if mode != "" {
		t.Errorf("it is %q", mode)
	}
}

func TestTheHostBridgeIsTheLastOnTheWay(t *testing.T) {
	for _, above := range []string{"platform/pcie@14100000", "pci0000:00/0000:00:0e.0"} {
		link := "-> ../../../devices/" + above + "/pci10000:e0/port/gpu"
		bridges := system(map[string]string{pciDevices + "gpu": link}).bridgesAbove("gpu")
		if !slices.Equal(bridges, []string{"pci10000:e0", "port"}) {
			t.Errorf("below %s: %v", above, bridges)
		}
	}
}

// Grace has bridges that are NVIDIA's.
func TestNVIDIABridgeInAVirtualMachine(t *testing.T) {
	files := gpuBelowAPort()
	files[cardFolder+"/class"] = "0x060400"
	files[cardFolder+"/numa_node"] = "-1"
	files[cardFolder+"/max_link_width"] = "255"
	files["proc/cpuinfo"] += " hypervisor"
	s := system(files)
	numa, bus := s.PCI(cardAddress)
	if s.HasNVIDIA() || numa != nil || bus.CardWidth+bus.PortGen+bus.PortWidth != 0 {
		t.Errorf("NVIDIA %v, %+v", s.HasNVIDIA(), bus)
	}
}
