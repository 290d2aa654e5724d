package host

import (
	"maps"
	"path"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// A sysfs is the files of a system, by name.
type sysfs map[string]string

func (s sysfs) put(dir string, files map[string]string) {
	for name, text := range files {
		s[dir+"/"+name] = text
	}
}

// plug adds a PCI device at the end of a chain of bridges.
func (s sysfs) plug(chain string, files map[string]string) {
	s[pciDevices+path.Base(chain)] = "-> ../../../devices/" + chain
	s.put("sys/devices/"+chain, files)
}

// connectX adds a card with one RDMA port, on 8 of its 16 lanes.
func (s sysfs) connectX(chain, name, state, layer string) {
	link := map[string]string{"max_link_width": "16", "max_link_speed": "32.0 GT/s PCIe"}
	s.plug(path.Dir(chain), link)
	card := map[string]string{
		"vendor": "0x15b3", "device": "0x1021", "current_link_width": "8", "current_link_speed": "32.0 GT/s PCIe",
	}
	maps.Copy(card, link)
	s.plug(chain, card)
	s[rdmaDevices+name+"/device"] = "-> ../../../" + path.Base(chain)
	s.put(rdmaDevices+name+"/ports/1", map[string]string{
		"state": state, "link_layer": layer, "rate": "400 Gb/sec (4X NDR)",
		"counters/port_xmit_data": "100", "counters/port_rcv_data": "200", "counters/symbol_error": "3",
	})
}

func (s sysfs) netdev(name, device, state string) {
	s.put(interfaces+name, map[string]string{
		"type": "1", "operstate": state, "speed": "10000", "dev_port": "0",
		"statistics/tx_bytes": "7", "statistics/rx_bytes": "9", "statistics/rx_crc_errors": "1",
	})
	if device != "" {
		s[interfaces+name+"/device"] = "-> ../../../" + device
	}
}

func twoRails() sysfs {
	const first, second = "pci0000:10/0000:10:01.0/", "pci0000:80/0000:80:01.0/"
	s := sysfs{"proc/cpuinfo": "flags: fpu"}
	gpu := map[string]string{"vendor": "0x10de", "class": "0x030200"}
	s.plug(first+"0000:11:00.0/0000:18:00.0", gpu)
	s.plug(second+"0000:81:00.0/0000:88:00.0", gpu)
	s.connectX(second+"0000:81:01.0/0000:89:00.0", "mlx5_0", "4: ACTIVE", "Ethernet")
	s.connectX(first+"0000:11:01.0/0000:19:00.0", "mlx5_1", "1: DOWN", "InfiniBand")
	s.netdev("ens2", "0000:89:00.0", "up")
	s["sys/devices/"+second+"0000:81:01.0/0000:89:00.0/net/ens2"] = ""

	s.plug("pci0000:10/0000:10:02.0", map[string]string{"vendor": "0x8086", "device": "0x1563"})
	s.netdev("eno1", "0000:10:02.0", "up")
	s.netdev("eth0", "virtio1", "up")
	return s
}

func TestNICs(t *testing.T) {
	s := system(twoRails())
	link := &report.PCIe{Gen: 5, Width: 8, SlotGen: 5, SlotWidth: 16, CardGen: 5, CardWidth: 16}
	want := []report.NIC{
		{
			Index: 0, Name: "mlx5_1", Kind: report.NICInfiniBand, Model: "15b3:1021", State: report.NICDown,
			PCI: "0000:19:00.0", PCIe: link, GPUPCI: "0000:18:00.0", Errors: new(int64(3)),
		},
		{
			Index: 1, Name: "mlx5_0", Kind: report.NICRoCE, Model: "15b3:1021", State: report.NICUp, Rate: 50,
			PCI: "0000:89:00.0", PCIe: link, GPUPCI: "0000:88:00.0", Errors: new(int64(4)),
		},
		{
			Index: 2, Name: "eno1", Kind: report.NICEthernet, Model: "8086:1563", State: report.NICUp, Rate: 1.25,
			PCI: "0000:10:02.0", Errors: new(int64(1)),
		},
		{Index: 3, Name: "eth0", Kind: report.NICVirtual, State: report.NICUp, Errors: new(int64(1))},
	}
	wantCounters := []machine.NICCounters{
		{Sent: 400, Received: 800, Errors: 3},
		{Sent: 407, Received: 809, Errors: 4},
		{Sent: 7, Received: 9, Errors: 1},
		{Sent: 7, Received: 9, Errors: 1},
	}
	var nics []report.NIC
	var counters []machine.NICCounters
	for _, port := range s.Ports() {
		nics = append(nics, port.NIC)
		if read, ok := s.Counters(port); ok {
			counters = append(counters, read)
		}
	}
	if diff := cmp.Diff(want, nics) + cmp.Diff(wantCounters, counters); diff != "" {
		t.Error(diff)
	}
}

func TestGPUDirect(t *testing.T) {
	const version = "proc/driver/nvidia/version"
	const closed = "NVRM version: NVIDIA UNIX x86_64 Kernel Module"
	for name, c := range map[string]struct {
		files map[string]string
		want  *bool
	}{
		"no driver":   {},
		"closed":      {files: sysfs{version: closed}, want: new(false)},
		"peer memory": {files: sysfs{version: closed, "sys/module/nvidia_peermem/version": "1"}, want: new(true)},
		"open":        {files: sysfs{version: "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64"}, want: new(true)},
	} {
		files := twoRails()
		maps.Copy(files, c.files)
		s := system(files)
		if diff := cmp.Diff(c.want, s.GPUDirect(s.Ports())); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
