package host

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gpubw/bench/report"
)

// A neighbourhood is some NICs, and the GPUs to which they are the nearest.
type neighbourhood struct {
	// ports has the best first.
	ports    []*Port
	gpus     []string
	nearness int
}

// pairWithGPUs gives each of the bus's GPUs all the NICs that are nearest to it. NCCL divides the traffic of a pair of
// GPUs among those.
func (s System) pairWithGPUs(ports []Port) {
	var all []neighbourhood
	for _, dir := range s.nvidiaDevices(classGPU) {
		own := s.neighbourhoodOf(path.Base(dir), ports)
		i := slices.IndexFunc(all, func(n neighbourhood) bool {
			return n.nearness == own.nearness && slices.Equal(n.ports, own.ports)
		})
		if i < 0 {
			all = append(all, own)
		} else {
			all[i].gpus = append(all[i].gpus, own.gpus...)
		}
	}
	slices.SortStableFunc(all, func(a, b neighbourhood) int { return cmp.Compare(b.nearness, a.nearness) })
	gpusOf := map[*Port][]string{}
	for _, n := range all {
		for i, p := range n.rails() {
			p.GPUPCI = cmp.Or(p.GPUPCI, n.gpus[i%len(n.gpus)])
			gpusOf[p] = append(gpusOf[p], n.gpus...)
		}
	}
	for p, gpus := range gpusOf {
		if len(gpus) > 1 {
			p.Shared = &report.Sharing{GPUs: gpus}
		}
	}
}

func (s System) neighbourhoodOf(gpu string, ports []Port) neighbourhood {
	// Where there are RDMA cards, an Ethernet card is for management, however near it is.
	hasRDMA := slices.ContainsFunc(ports, func(p Port) bool { return p.Kind.IsRDMA() })
	n := neighbourhood{gpus: []string{gpu}, nearness: 1}
	for i := range ports {
		nearness := s.nearness(gpu, ports[i].PCI)
		if ports[i].Kind.IsRDMA() != hasRDMA || nearness < n.nearness {
			continue
		}
		if nearness > n.nearness {
			n.nearness = nearness
			n.ports = nil
		}
		n.ports = append(n.ports, &ports[i])
	}
	slices.SortStableFunc(n.ports, func(a, b *Port) int {
		return cmp.Or(trueFirst(a.State == report.NICUp, b.State == report.NICUp), cmp.Compare(b.Rate, a.Rate))
	})
	return n
}

// rails returns the ports that are there for the GPUs: those of the best one's model. One that is slower or down may be
// for storage, or have no cable. It counts if a GPU would lack a NIC without it, or if it is a card of its own on the
// GPUs' PCIe switch.
func (n neighbourhood) rails() []*Port {
	// Cards on one switch share their NUMA node, their root complex and a root port.
	const nearnessOnSwitch = 3
	var rails []*Port
	for _, p := range n.ports {
		best := n.ports[0]
		if p.Model != best.Model || p.Kind != best.Kind {
			continue
		}
		isSecondPort := slices.ContainsFunc(rails, func(other *Port) bool { return cardOf(other.PCI) == cardOf(p.PCI) })
		isCardOnSwitch := n.nearness >= nearnessOnSwitch && !isSecondPort
		if p.Rate == best.Rate || len(rails) < len(n.gpus) || isCardOnSwitch {
			rails = append(rails, p)
		}
	}
	return rails
}

// nearness grows with the bridges that two cards share. It is 1 if they share only a NUMA node, and 0 if not even that.
func (s System) nearness(a, b string) int {
	aboveA := s.bridgesAbove(a)
	aboveB := s.bridgesAbove(b)
	shared := 0
	for shared < min(len(aboveA), len(aboveB)) && aboveA[shared] == aboveB[shared] {
		shared++
	}
	if shared > 0 || s.text(pciDevices+a+"/numa_node") == s.text(pciDevices+b+"/numa_node") {
		return 1 + shared
	}
	return 0
}

// GPUDirect reports whether RDMA cards can reach GPU memory. It is nil without both such a card and NVIDIA's driver.
func (s System) GPUDirect(ports []Port) *bool {
	driver := s.text("proc/driver/nvidia/version")
	if driver == "" || !slices.ContainsFunc(ports, func(p Port) bool { return p.Kind.IsRDMA() }) {
		return nil
	}
	// The open kernel modules export GPU memory as DMA-BUF. The others need a peer-memory module.
	hasDMABuf := strings.Contains(driver, "Open Kernel Module")
	hasPeerMemory := s.exists("sys/module/nvidia_peermem") || len(s.glob("sys/kernel/mm/memory_peers/nv_mem*")) > 0
	return new(hasDMABuf || hasPeerMemory)
}
