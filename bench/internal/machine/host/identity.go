package host

import (
	"path"
	"regexp"
	"strings"
)

// unsetSerial matches what firmware leaves in place of a serial number that nobody has set.
var unsetSerial = regexp.MustCompile(`(?i)^(|0+|0?1234567890?|none|n/?a|unknown|default string|` +
	`not (specified|applicable)|to be filled.*|.* serial number)$`)

// ChassisSerial returns the serial number of the chassis, or else that of the system. Linux shows them only to root.
func (s System) ChassisSerial() string {
	for _, name := range []string{"chassis_serial", "product_serial"} {
		serial := s.text("sys/class/dmi/id/" + name)
		if !unsetSerial.MatchString(serial) {
			return serial
		}
	}
	return ""
}

// identify gives an RDMA port the GUID and the firmware version of its device. Sysfs has neither for other NICs.
func (s System) identify(p *Port) {
	if p.rdma == "" {
		return
	}
	device := path.Join(p.rdma, "../..")
	p.Firmware = s.text(device + "/fw_ver")
	// A virtual function's is all zeros until one is assigned.
	guid := s.text(device + "/node_guid")
	if strings.Trim(guid, "0:") != "" {
		p.GUID = guid
	}
}
