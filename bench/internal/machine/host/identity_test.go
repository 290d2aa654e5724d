package host

import (
	"testing"
	"testing/fstest"
)

func TestChassisSerialIsNeverAPlaceholder(t *testing.T) {
	for _, c := range []struct{ chassis, product, want string }{
		{chassis: "C8010MM21A30331\n", product: "S452\n", want: "C8010MM21A30331"},
		{chassis: "Default string\n", product: "7XK2Q04\n", want: "7XK2Q04"},
		{chassis: "To Be Filled By O.E.M.\n", product: "System Serial Number\n"},
		{chassis: "0123456789\n", product: "Not Specified\n"},
		{chassis: " \n"},
	} {
		s := System{Root: fstest.MapFS{
			"sys/class/dmi/id/chassis_serial": {Data: []byte(c.chassis)},
			"sys/class/dmi/id/product_serial": {Data: []byte(c.product)},
		}}
		got := s.ChassisSerial()
		if got != c.want {
			t.Errorf("%q and %q give %q, want %q", c.chassis, c.product, got, c.want)
		}
	}
}

func TestAPortHasItsDevicesIdentity(t *testing.T) {
	const assigned = "a088:c203:00b1:7f2e"
	for guid, want := range map[string]string{assigned + "\n": assigned, "0000:0000:0000:0000\n": ""} {
		s := System{Root: fstest.MapFS{
			rdmaDevices + "mlx5_0/node_guid": {Data: []byte(guid)},
			rdmaDevices + "mlx5_0/fw_ver":    {Data: []byte("28.39.1002\n")},
		}}
		p := Port{rdma: rdmaDevices + "mlx5_0/ports/1"}
		s.identify(&p)
		if p.GUID != want || p.Firmware != "28.39.1002" {
			t.Errorf("%q gives the GUID %q and the firmware %q", guid, p.GUID, p.Firmware)
		}
	}
}
