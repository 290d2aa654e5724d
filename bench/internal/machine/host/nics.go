package host

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpubw/bench/report"
)

const (
	interfaces  = "sys/class/net/"
	rdmaDevices = "sys/class/infiniband/"
)

// A Port is a NIC, and the folders that hold its counters.
type Port struct {
	report.NIC
	// rdma is the folder of the RDMA port and netdev that of the network interface. It has either or both.
	rdma, netdev string
	// isBond is true if netdev is a bond of the card's ports, which RDMA uses as one.
	isBond bool
}

// cardOf returns what the PCI addresses of one card's functions have in common.
func cardOf(address string) string { return strings.TrimSuffix(address, path.Ext(address)) }

// Ports lists the NICs, numbered, and each paired with the GPU beside it.
func (s System) Ports() []Port {
	ports := s.rdmaPorts()
	s.joinBonds(ports)
	var virtual []Port
	for _, dir := range s.glob(interfaces + "*") {
		master := s.masterOf(dir)
		taken := slices.ContainsFunc(ports, func(p Port) bool { return p.netdev == dir || p.isBond && p.netdev == master })
		switch {
		case taken || !s.isEndpoint(dir):
		case s.pciAddress(dir) != "":
			ports = append(ports, s.ethernetPort(dir))
		case s.interfaceState(dir) == report.NICUp && !s.exists(dir+"/master"):
			nic := report.NIC{Name: path.Base(dir), Kind: report.NICVirtual, State: report.NICUp}
			virtual = append(virtual, Port{NIC: nic, netdev: dir})
		}
	}
	ports = s.withoutNVSwitchBridges(ports)
	slices.SortStableFunc(ports, func(a, b Port) int {
		return cmp.Or(trueFirst(a.Kind.IsRDMA(), b.Kind.IsRDMA()), cmp.Compare(a.PCI, b.PCI))
	})
	s.pairWithGPUs(ports)
	// A host of containers has one for each, and none of them carries this job's traffic.
	const mostVirtual = 16
	if len(virtual) <= mostVirtual {
		ports = append(ports, virtual...)
	}
	for i := range ports {
		ports[i].Index = i
		s.identify(&ports[i])
		if count, ok := s.errorCount(ports[i]); ok {
			ports[i].Errors = &count
		}
	}
	return ports
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (s System) exists(name string) bool {
	_, err := fs.Lstat(s.Root, name)
	return err == nil
}

// isEndpoint is false for the loopback, and for bonds, bridges and VLANs, whose traffic other interfaces count too.
func (s System) isEndpoint(dir string) bool {
	const loopback = 772 // ARPHRD_LOOPBACK
	kind, isInterface := s.number(dir + "/type")
	return isInterface && kind != loopback && len(s.glob(dir+"/lower_*")) == 0
}

var pciAddressForm = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// pciAddress returns "" for a device that is not itself on PCI, such as a veth or a virtio interface.
func (s System) pciAddress(dir string) string {
	target, _ := fs.ReadLink(s.Root, dir+"/device")
	return pciAddressForm.FindString(path.Base(target))
}

func (s System) interfaceState(dir string) report.NICState {
	// Some drivers never set the state, and then only the carrier tells.
	state := s.text(dir + "/operstate")
	if state == "up" || state == "unknown" && s.text(dir+"/carrier") == "1" {
		return report.NICUp
	}
	return report.NICDown
}

func (s System) ethernetPort(dir string) Port {
	p := Port{NIC: s.card(s.pciAddress(dir)), netdev: dir}
	p.Name = path.Base(dir)
	p.Kind = report.NICEthernet
	p.State = s.interfaceState(dir)
	p.Rate = s.interfaceRate(dir)
	return p
}

// interfaceRate returns zero for an interface that is down, or does not tell.
func (s System) interfaceRate(dir string) float64 {
	megabits, _ := s.number(dir + "/speed")
	if megabits <= 0 || s.interfaceState(dir) != report.NICUp {
		return 0
	}
	return float64(megabits) / 8e3
}

// rdmaPorts leaves out software devices, whose traffic an Ethernet interface counts.
func (s System) rdmaPorts() []Port {
	var ports []Port
	for _, device := range s.glob(rdmaDevices + "*") {
		address := s.pciAddress(device)
		dirs := s.glob(device + "/ports/*")
		for _, dir := range dirs {
			p := s.rdmaPort(dir, address)
			p.Name = path.Base(device)
			if len(dirs) > 1 {
				p.Name += ":" + path.Base(dir)
			}
			if address != "" {
				ports = append(ports, p)
			}
		}
	}
	return ports
}

var linkLayers = map[string]report.NICKind{"InfiniBand": report.NICInfiniBand, "Ethernet": report.NICRoCE}

func (s System) rdmaPort(dir, address string) Port {
	p := Port{NIC: s.card(address), rdma: dir}
	p.Kind = cmp.Or(linkLayers[s.text(dir+"/link_layer")], report.NICOtherRDMA)
	p.State = report.NICDown
	// The files read "4: ACTIVE" and "2.5 Gb/sec (1X SDR)". A port that is down shows a rate all the same.
	if strings.HasSuffix(s.text(dir+"/state"), " ACTIVE") {
		p.State = report.NICUp
		figure, _, _ := strings.Cut(s.text(dir+"/rate"), " ")
		gigabits, _ := strconv.ParseFloat(figure, 64)
		p.Rate = gigabits / 8
	}
	// RDMA counts a card's ports from 1, and its interfaces from 0.
	number, _ := strconv.ParseInt(path.Base(dir), 10, 64)
	for _, netdev := range s.glob(pciDevices + address + "/net/*") {
		netdev = interfaces + path.Base(netdev)
		index, _ := s.number(netdev + "/dev_port")
		if index == number-1 && p.netdev == "" {
			p.netdev = netdev
		}
	}
	return p
}

// masterOf returns the folder of the bond or the bridge that an interface is a member of, or "".
func (s System) masterOf(netdev string) string {
	target, err := fs.ReadLink(s.Root, netdev+"/master")
	if err != nil {
		return ""
	}
	return interfaces + path.Base(target)
}

// joinBonds gives the rate of a bond to its RDMA port, which shows that of one member. RDMA uses a bond only if its
// members are on one card, which then has one RDMA device for them all.
func (s System) joinBonds(ports []Port) {
	for i := range ports {
		p := &ports[i]
		bond := s.masterOf(p.netdev)
		if p.Kind != report.NICRoCE || !s.exists(bond+"/bonding") {
			continue
		}
		isApart := func(link string) bool {
			member := interfaces + strings.TrimPrefix(path.Base(link), "lower_")
			hasOwnPort := slices.ContainsFunc(ports, func(other Port) bool { return other.netdev == member })
			if hasOwnPort {
				return member != p.netdev
			}
			return cardOf(s.pciAddress(member)) != cardOf(p.PCI)
		}
		if slices.ContainsFunc(s.glob(bond+"/lower_*"), isApart) {
			continue
		}
		p.netdev = bond
		p.isBond = true
		p.Rate = cmp.Or(s.interfaceRate(bond), p.Rate)
	}
}

// withoutNVSwitchBridges leaves out the ConnectX through which a B200's or a B300's NVSwitches are managed. Its ports
// are up and lead to no other node, and reading their counters fills the kernel's log.
func (s System) withoutNVSwitchBridges(ports []Port) []Port {
	const connectX7 = "15b3:1021"
	// No ConnectX-7 for a network has as many InfiniBand functions as the bridge.
	const bridgeFunctions = 4
	isBridge := map[string]bool{}
	unread := map[string]int{}
	for _, p := range ports {
		if p.Kind != report.NICInfiniBand {
			continue
		}
		// Only root can read this, and only some of the bridge's functions have the mark.
		vpd := s.text(pciDevices + p.PCI + "/vpd")
		if vpd == "" && p.Model == connectX7 {
			unread[cardOf(p.PCI)]++
		}
		if strings.Contains(vpd, "SMDL=SW_MNG") || unread[cardOf(p.PCI)] == bridgeFunctions {
			isBridge[cardOf(p.PCI)] = true
		}
	}
	return slices.DeleteFunc(ports, func(p Port) bool { return isBridge[cardOf(p.PCI)] })
}

// card describes the PCI side of a NIC.
func (s System) card(address string) report.NIC {
	dir := pciDevices + address
	nic := report.NIC{PCI: address}
	vendor := strings.TrimPrefix(s.text(dir+"/vendor"), "0x")
	if vendor != "" {
		nic.Model = vendor + ":" + strings.TrimPrefix(s.text(dir+"/device"), "0x")
	}
	_, bus := s.PCI(address)
	now := s.link(address, "current")
	most := s.link(address, "max")
	link := report.PCIe{Gen: now.Gen, Width: now.Width, CardGen: most.Gen, CardWidth: most.Width}
	// A virtual function, or a card in a guest, may show a link that does not exist.
	if link.Gen > 0 && link.Width > 0 && link.Width <= link.CardWidth && bus.PortWidth > 0 {
		link.SlotGen = min(link.CardGen, bus.PortGen)
		link.SlotWidth = min(link.CardWidth, bus.PortWidth)
		link.Bridges = bus.Bridges
		nic.PCIe = &link
	}
	return nic
}
