package host

import (
	"slices"
	"strings"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// generations maps a lane's speed in GT/s to the PCIe generation.
var generations = map[string]int{"2.5": 1, "5": 2, "8": 3, "16": 4, "32": 5, "64": 6}

// link reads a device's end of its link. Which is "max" or "current".
func (s System) link(address, which string) machine.Link {
	files := pciDevices + address + "/" + which
	// Kernels write "8.0 GT/s PCIe" or "8 GT/s".
	speed, _, _ := strings.Cut(s.text(files+"_link_speed"), " ")
	link := machine.Link{Gen: generations[strings.TrimSuffix(speed, ".0")]}
	lanes, _ := s.number(files + "_link_width")
	// A virtual or dead device may say 255 or 63, which no link is.
	if lanes > 0 && lanes <= 32 {
		link.Width = int(lanes)
	}
	return link
}

// CurrentLink reads the link below a port as it is now.
func (s System) CurrentLink(port string) machine.Link { return s.link(port, "current") }

// hops describes the links above a card's own. Below the host bridge, ports come in pairs that are the two ends of
// a link: a root or downstream port, then a switch's upstream port. The last port leads to the card.
func (s System) hops(bridges []string, virtual bool) []report.Hop {
	if len(bridges)%2 != 0 {
		return nil
	}
	var hops []report.Hop
	for i := 1; i+1 < len(bridges); i += 2 {
		hop := report.Hop{Port: bridges[i], Switch: bridges[i+1], Virtual: virtual}
		upper := s.link(hop.Port, "max")
		lower := s.link(hop.Switch, "max")
		hop.MaxGen = min(upper.Gen, lower.Gen)
		hop.MaxWidth = min(upper.Width, lower.Width)
		if hop.MaxGen == 0 || hop.MaxWidth == 0 || s.isEmulated(hop.Port) || s.isEmulated(hop.Switch) {
			continue
		}
		now := s.CurrentLink(hop.Port)
		hop.Gen = now.Gen
		hop.Width = now.Width
		hops = append(hops, hop)
	}
	return hops
}

// emulatedVendors are those of the ports that QEMU and VMware make up. QEMU's switches pose as Texas Instruments'.
var emulatedVendors = []string{"0x1b36", "0x104c", "0x15ad"}

// isEmulated reports whether a port is known to be a hypervisor's invention.
func (s System) isEmulated(address string) bool {
	return slices.Contains(emulatedVendors, s.text(pciDevices+address+"/vendor"))
}
