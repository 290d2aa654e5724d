package hardware

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/machine/nvml"
	"gpubw/bench/report"
)

// takeInventory asks the system, and unless the machine is host-only, CUDA and NVML.
func (m *Machine) takeInventory() {
	hostname, _ := os.Hostname()
	// With a name each, processes on one machine count as separate nodes.
	hostname = cmp.Or(os.Getenv("GPUBW_HOSTNAME"), hostname)
	m.inventory = machine.Inventory{
		ID:         hostname + " " + m.system.BootID(),
		CacheBytes: m.system.CacheBytes(),
		FreeBytes:  m.system.FreeBytes(),
		Node: report.Node{
			Hostname:  hostname,
			OS:        strings.TrimSpace(runtime.GOOS + "/" + runtime.GOARCH + " " + m.system.Kernel()),
			NUMA:      m.system.NUMA(),
			NoNUMA:    m.system.NoNUMA,
			HugePages: m.system.HugePages(),
			IOMMU:     m.system.IOMMU(),
			Guest:     m.system.IsGuest(),
		},
	}
	m.inventory.Node.ChassisSerial = m.system.ChassisSerial()
	m.describeNICs(&m.inventory.Node)
	if !m.config.HostOnly {
		m.describeGPUs(&m.inventory.Node)
	}
}

func (m *Machine) describeGPUs(node *report.Node) {
	// Each of the two libraries takes a while to start, so they start together.
	var (
		starting sync.WaitGroup
		survey   machine.Survey
		nvmlErr  error
	)
	starting.Go(func() { survey, nvmlErr = m.startNVML() })
	m.driver, node.Problem = m.startCUDA()
	starting.Wait()

	if nvmlErr != nil {
		node.NoNVML = nvmlErr.Error()
	}
	node.CUDAVersion = m.driver.version
	node.IMEX = new(m.system.HasIMEX())
	devices := make([]machine.Device, len(m.driver.devices))
	for i := range devices {
		devices[i] = m.describe(i)
	}
	_, masked := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	survey.Describe(node, devices, masked || m.config.Twins)
	m.inventory.Uses = survey.Uses()
	node.Bus = survey.DescribeBus(node, m.scanBus(survey))
}

// scanBus also finds out why NVML leaves out a GPU that is bound to its driver.
func (m *Machine) scanBus(survey machine.Survey) machine.BusScan {
	scan := m.system.ScanBus()
	if m.nvml == nil {
		return scan
	}
	for i, d := range scan.GPUs {
		if d.Driver == machine.DriverNVIDIA && !d.Dead && !survey.Lists(d.PCI) {
			failsToStart := func() (bool, error) { return m.system.FailsToStart(d.PCI), nil }
			scan.GPUs[i].Dead, _ = within(m.nvmlGuard, m.setupTimeout, failsToStart)
		}
	}
	return scan
}

func (m *Machine) startNVML() (machine.Survey, error) {
	library, err := within(m.nvmlGuard, m.setupTimeout, nvml.Open)
	if err != nil {
		return machine.Survey{}, err
	}
	m.nvml = library
	return within(m.nvmlGuard, m.setupTimeout, func() (machine.Survey, error) { return library.Survey(), nil })
}

// describe gives what CUDA and sysfs say about a device.
func (m *Machine) describe(index int) machine.Device {
	d := m.driver.devices[index]
	numa, bus := m.system.PCI(d.PCI)
	m.buses[d.PCI] = bus
	if numa == nil {
		numa = m.onlyNUMANode()
	}
	g := report.GPU{
		Index:             index,
		UUID:              d.UUID,
		Name:              d.Name,
		PCI:               d.PCI,
		NUMA:              numa,
		ComputeCapability: fmt.Sprintf("%d.%d", d.Major, d.Minor),
		MemoryBytes:       d.MemoryBytes,
		L2Bytes:           d.L2Bytes,
		Integrated:        d.Integrated,
		Multicast:         d.Multicast,
		NVMLHung:          m.nvmlGuard.timedOut(),
	}
	// Memory moves data on both edges of its clock. An integrated GPU's figures are placeholders.
	if !d.Integrated {
		g.MemoryRate = float64(d.MemoryKHz) * 1e3 * 2 * float64(d.BusBits/8) / 1e9
	}
	for peer, access := range d.canAccess {
		if peer != index {
			g.Peers = append(g.Peers, report.Peer{Index: peer, Access: access})
		}
	}
	return machine.Device{GPU: g, FabricHandles: d.FabricHandles, Bus: bus}
}

// onlyNUMANode returns the system's NUMA node if it has just one, and otherwise nil.
func (m *Machine) onlyNUMANode() *int {
	nodes := m.inventory.Node.NUMA
	if len(nodes) != 1 {
		return nil
	}
	return new(nodes[0].Index)
}
