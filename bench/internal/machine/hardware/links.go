package hardware

import (
	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/machine/nvml"
)

// Links implements machine.Machine.
func (m *Machine) Links() machine.Links {
	links := machine.Links{Cards: askNVML(m, (*nvml.Library).Cards)}
	for _, port := range m.system.Ports() {
		links.NICs = append(links.NICs, port.NIC)
	}
	return links
}
