package host

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"gpubw/bench/internal/machine"
)

// pciDevices is read one file at a time, so that an odd device costs only its own facts. The PCI reader
// of prometheus/procfs returns nothing at all if any file of any device is unreadable or in an older format.
const pciDevices = "sys/bus/pci/devices/"

// PCI describes the card at an address such as 0000:18:00.0. Its NUMA node is the nearest that has memory, and nil when
// the firmware does not say.
func (s System) PCI(address string) (numa *int, bus machine.Bus) {
	node, ok := s.number(pciDevices + address + "/numa_node")
	if ok && node >= 0 {
		numa = new(s.nearestMemory(int(node)))
	}
	bus.CardWidth = s.link(address, "max").Width
	bus.Bridges = s.bridgesAbove(address)
	// The first is the host bridge, which is no port and has no link.
	if len(bus.Bridges) < 2 {
		return numa, bus
	}
	guest := s.IsGuest()
	bus.Hops = s.hops(bus.Bridges, guest)
	port := bus.Bridges[len(bus.Bridges)-1]
	if !guest && !s.isEmulated(port) {
		limit := s.link(port, "max")
		bus.PortGen = limit.Gen
		bus.PortWidth = limit.Width
	}
	return numa, bus
}

// bridgesAbove lists the host bridge, then each port on the way to a device.
func (s System) bridgesAbove(address string) []string {
	target, err := fs.ReadLink(s.Root, pciDevices+address)
	if err != nil {
		return nil
	}
	folders := strings.Split(path.Dir(target), "/")
	// Behind Intel's VMD, a second tree starts within the first.
	for i, name := range slices.Backward(folders) {
		if hostBridgeForm.MatchString(name) {
			return folders[i:]
		}
	}
	return nil
}

var hostBridgeForm = regexp.MustCompile(`^pci[0-9a-f]+:[0-9a-f]+$`)

// IsGuest reports whether the CPU says that this is a virtual machine. Only x86 CPUs do.
func (s System) IsGuest() bool { return strings.Contains(s.head("proc/cpuinfo"), " hypervisor") }

// HasNVIDIA reports whether there is an NVIDIA GPU on the bus, or its kernel module.
func (s System) HasNVIDIA() bool {
	return s.registryHasNVIDIA || len(s.nvidiaDevices(classGPU)) > 0 || s.text("proc/driver/nvidia/version") != ""
}

// IOMMU says how the GPUs' addresses are treated: off, passthrough or
// translated. With no GPU it looks at all PCI devices.
func (s System) IOMMU() string {
	devices := s.nvidiaDevices(classGPU)
	if len(devices) == 0 {
		devices = s.glob(pciDevices + "*")
	}
	if len(devices) == 0 {
		return ""
	}
	mode := "off"
	for _, dir := range devices {
		kind := s.text(dir + "/iommu_group/type")
		switch {
		case strings.HasPrefix(kind, "DMA"):
			return "translated"
		case kind == "identity":
			mode = "passthrough"
		case kind == "" && s.exists(dir+"/iommu_group"):
			return "" // there is one, and the kernel is too old to say how it is used
		}
	}
	return mode
}

// HasIMEX reports whether this process can open an IMEX channel.
func (s System) HasIMEX() bool {
	return slices.ContainsFunc(s.glob("dev/nvidia-caps-imex-channels/channel*"), func(name string) bool {
		f, err := s.Root.Open(name)
		if err != nil {
			return false
		}
		_ = f.Close()
		return true
	})
}
