package host

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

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

func (s sysfs) netdev(name, device string) {
	s.put(interfaces+name, map[string]string{
		"type": "1", "operstate": "up", "speed": "10000", "dev_port": "0",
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
	s.netdev("ens2", "0000:89:00.0")
	s["sys/devices/"+second+"0000:81:01.0/0000:89:00.0/net/ens2"] = ""

	s.plug("pci0000:10/0000:10:02.0", map[string]string{"vendor": "0x8086", "device": "0x1563"})
	s.netdev("eno1", "0000:10:02.0")
	s.netdev("eth0", "virtio1")
	return s
}

func TestNICs(t *testing.T) {
	s := system(twoRails())
	link := func(bridges ...string) *report.PCIe {
		return &report.PCIe{Gen: 5, Width: 8, SlotGen: 5, SlotWidth: 16, CardGen: 5, CardWidth: 16, Bridges: bridges}
	}
	want := []report.NIC{
		{
			Index: 0, Name: "mlx5_1", Kind: report.NICInfiniBand, Model: "15b3:1021", State: report.NICDown,
			PCI: "0000:19:00.0", PCIe: link("pci0000:10", "0000:10:01.0", "0000:11:01.0"),
			GPUPCI: "0000:18:00.0", Errors: new(int64(3)),
		},
		{
			Index: 1, Name: "mlx5_0", Kind: report.NICRoCE, Model: "15b3:1021", State: report.NICUp, Rate: 50,
			PCI: "0000:89:00.0", PCIe: link("pci0000:80", "0000:80:01.0", "0000:81:01.0"),
			GPUPCI: "0000:88:00.0", Errors: new(int64(4)),
		},
		{
			Index: 2, Name: "eno1", Kind: report.NICEthernet, Model: "8086:1563", State: report.NICUp, Rate: 1.25,
			PCI: "0000:10:02.0", Errors: new(int64(1)),
		},
		{Index: 3, Name: "eth0", Kind: report.NICVirtual, State: report.NICUp, Errors: new(int64(1))},
	}
	wantCounters := []machine.NICCounters{
		{Sent: 400, Received: 800, Errors: 3},
		{Sent: 400, Received: 800, SentOverIP: 7, ReceivedOverIP: 9, Errors: 4},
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

const (
	active = "4: ACTIVE"
	down   = "1: DOWN"
	// onSwitch leads to the ports of a PCIe switch.
	onSwitch = "pci0000:10/0000:10:01.0/0000:11:00.0/"
)

func (s sysfs) gpu(chain string) {
	s.plug(chain, map[string]string{"vendor": "0x10de", "class": "0x030200"})
}

// interfaceOf gives the card at the end of a chain a network interface.
func (s sysfs) interfaceOf(chain, name string) {
	s.netdev(name, path.Base(chain))
	s["sys/devices/"+chain+"/net/"+name] = ""
}

func TestCountersOfAPort(t *testing.T) {
	const card = onSwitch + "0000:12:01.0/0000:19:00.0"
	const port = rdmaDevices + "mlx5_0/ports/1/"
	for name, c := range map[string]struct {
		layer string
		// A file with no text is taken away.
		files sysfs
		want  machine.NICCounters
	}{
		"IP over InfiniBand is in the port's counts": {
			layer: "InfiniBand",
			want:  machine.NICCounters{Sent: 393, Received: 791, SentOverIP: 7, ReceivedOverIP: 9, Errors: 4},
		},
		"EFA has only hw_counters": {
			layer: "Unknown",
			files: sysfs{
				"counters/port_xmit_data": "", "counters/port_rcv_data": "", "counters/symbol_error": "",
				"hw_counters/tx_bytes": "5000", "hw_counters/rx_bytes": "6000",
			},
			want: machine.NICCounters{Sent: 5000, Received: 6000, SentOverIP: 7, ReceivedOverIP: 9, Errors: 1},
		},
		"a port without a performance agent": {
			layer: "InfiniBand",
			files: sysfs{"counters/port_xmit_data": "N/A (no PMA)", "counters/port_rcv_data": "N/A (no PMA)"},
			want:  machine.NICCounters{SentOverIP: 7, ReceivedOverIP: 9, Errors: 4},
		},
		// A healthy port counts some adaptive retransmissions.
		"RoCE": {
			layer: "Ethernet",
			files: sysfs{
				"hw_counters/packet_seq_err": "20", "hw_counters/local_ack_timeout_err": "300",
				"hw_counters/rx_icrc_encapsulated": "10", "hw_counters/roce_adp_retrans": "3",
			},
			want: machine.NICCounters{Sent: 400, Received: 800, SentOverIP: 7, ReceivedOverIP: 9, Errors: 14, Retries: 320},
		},
	} {
		files := sysfs{}
		files.connectX(card, "mlx5_0", active, c.layer)
		files.interfaceOf(card, "ib0")
		for file, text := range c.files {
			files[port+file] = text
			if text == "" {
				delete(files, port+file)
			}
		}
		s := system(files)
		got, ok := s.Counters(s.Ports()[0])
		if !ok || got != c.want {
			t.Errorf("%s: got %+v, %t", name, got, ok)
		}
	}
}

// describePorts gives each port's name and Gbit/s, and the buses of the GPUs beside it.
func describePorts(files sysfs) string {
	var described []string
	for _, p := range system(files).Ports() {
		var gpus []string
		if p.Shared != nil {
			gpus = p.Shared.GPUs
		}
		if gpus == nil && p.GPUPCI != "" {
			gpus = []string{p.GPUPCI}
		}
		buses := strings.NewReplacer("0000:", "", ":00.0", "").Replace(fmt.Sprint(gpus))
		described = append(described, fmt.Sprint(p.Name, " ", 8*p.Rate, " ", buses))
	}
	return strings.Join(described, ", ")
}

func TestABondHasTheRateOfAllItsMembers(t *testing.T) {
	const card = onSwitch + "0000:12:01.0/0000:19:00."
	files := sysfs{}
	files.connectX(card+"0", "mlx5_bond_0", active, "Ethernet")
	files.plug(card+"1", map[string]string{"vendor": "0x15b3", "device": "0x1021"})
	files[rdmaDevices+"mlx5_bond_0/ports/1/rate"] = "200 Gb/sec (2X NDR)"
	files.netdev("bond0", "")
	files.put(interfaces+"bond0", map[string]string{"speed": "400000", "bonding/mode": "802.3ad 4"})
	for function, member := range []string{"ens0", "ens1"} {
		files.interfaceOf(fmt.Sprint(card, function), member)
		files[interfaces+member+"/master"] = "-> ../bond0"
		files[interfaces+"bond0/lower_"+member] = "-> ../" + member
	}
	if got := describePorts(files); got != "mlx5_bond_0 400 []" {
		t.Error(got)
	}
	// Members that keep their own RDMA devices are bonded only for IP.
	files.connectX(card+"1", "mlx5_1", active, "Ethernet")
	if got := describePorts(files); got != "mlx5_bond_0 200 [], mlx5_1 400 []" {
		t.Error(got)
	}
}

func TestThePortsOfAnNVSwitchBridgeAreNoNICs(t *testing.T) {
	const bridge = "pci0000:00/0000:00:01.0/0000:05:00."
	const card = onSwitch + "0000:12:01.0/0000:19:00.0"
	// Only some of the bridge's functions have the mark, and only root can read it.
	for name, c := range map[string]struct {
		functions int
		vpd       string
	}{"root": {functions: 2, vpd: "\x82\x08\x00ConnectX VA\x20MLX:MN=MLNX:SMDL=SW_MNG"}, "user": {functions: 4}} {
		files := sysfs{}
		files.connectX(card, "mlx5_9", active, "InfiniBand")
		for function := range c.functions {
			files.connectX(fmt.Sprint(bridge, function), fmt.Sprint("mlx5_", function), active, "InfiniBand")
			files.interfaceOf(fmt.Sprint(bridge, function), fmt.Sprint("ibs", function))
		}
		if c.vpd != "" {
			files["sys/devices/"+bridge+"0/vpd"] = c.vpd
		}
		if got := describePorts(files); got != "mlx5_9 400 []" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAGPUHasAllTheNICsThatAreNearest(t *testing.T) {
	behindSwitch := func(port int, address string) string {
		return fmt.Sprintf("%s0000:12:%02d.0/0000:%s", onSwitch, port, address)
	}
	flat := func(_ int, address string) string { return "pci0000:00/0000:" + address }
	type nic struct{ address, state, rate string }
	for name, c := range map[string]struct {
		place func(port int, address string) string
		gpus  []string
		nics  []nic
		want  string
	}{
		"two GPUs and two NICs": {
			place: behindSwitch, gpus: []string{"20", "21"},
			nics: []nic{{"30:00.0", active, "200"}, {"31:00.0", active, "200"}},
			want: "n0 200 [20 21], n1 200 [20 21]",
		},
		"two GPUs and one NIC": {
			place: behindSwitch, gpus: []string{"20", "21"}, nics: []nic{{"30:00.0", active, "200"}}, want: "n0 200 [20 21]",
		},
		"one is down and one has trained low": {
			place: behindSwitch, gpus: []string{"20"},
			nics: []nic{{"30:00.0", down, "100"}, {"31:00.0", active, "50"}, {"32:00.0", active, "100"}},
			want: "n0 0 [20], n1 50 [20], n2 100 [20]",
		},
		"a card's second port has no cable": {
			place: behindSwitch, gpus: []string{"20"},
			nics: []nic{{"30:00.0", active, "200"}, {"30:00.1", down, "200"}},
			want: "n0 200 [20], n1 0 []",
		},
		"a guest's slower NIC is as near as any": {
			place: flat, gpus: []string{"20", "21"},
			nics: []nic{{"30:00.0", active, "400"}, {"31:00.0", active, "400"}, {"32:00.0", active, "100"}},
			want: "n0 400 [20 21], n1 400 [20 21], n2 100 []",
		},
	} {
		files := sysfs{}
		for i, bus := range c.gpus {
			files.gpu(c.place(i, bus+":00.0"))
		}
		for i, n := range c.nics {
			device := fmt.Sprint("n", i)
			files.connectX(c.place(10+i, n.address), device, n.state, "InfiniBand")
			files[rdmaDevices+device+"/ports/1/rate"] = n.rate + " Gb/sec"
		}
		if got := describePorts(files); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestSwitches(t *testing.T) {
	for _, c := range []struct{ environment, want []string }{
		{},
		{environment: []string{"GPUBW_SWITCH=core.leaf4", "SLURM_TOPOLOGY_ADDR=a.b.n1"}, want: []string{"core", "leaf4"}},
		{environment: []string{"SLURM_TOPOLOGY_ADDR=core.spine1.leaf4.n17"}, want: []string{"core", "spine1", "leaf4"}},
		{environment: []string{"SLURM_TOPOLOGY_ADDR=n17"}},
		{environment: []string{"SLURM_TOPOLOGY_ADDR=..s[0-1].n17"}, want: []string{"s[0-1]"}},
		{
			environment: []string{"SLURM_TOPOLOGY_ADDR=leaf4.n17.example.org", "SLURM_TOPOLOGY_ADDR_PATTERN=switch.node"},
			want:        []string{"leaf4"},
		},
		{environment: []string{"SLURM_TOPOLOGY_ADDR=b1.n17", "SLURM_TOPOLOGY_ADDR_PATTERN=block.node"}},
		{environment: []string{"SLURM_TOPOLOGY_ADDR=n17", "SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node"}},
		{environment: []string{"GPUBW_SWITCH= <b>=\"x\" .\xff"}, want: []string{"<b>=\"x\"", "\uFFFD"}},
		{environment: []string{"GPUBW_SWITCH=" + strings.Repeat("a.", 2000)}},
	} {
		values := map[string]string{}
		for _, setting := range c.environment {
			name, value, _ := strings.Cut(setting, "=")
			values[name] = value
		}
		got := Switches(func(name string) string { return values[name] })
		if !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q", c.environment, got)
		}
	}
}

func FuzzSwitches(f *testing.F) {
	f.Add("", "core.leaf.node", "switch.switch.node")
	f.Fuzz(func(t *testing.T, own, address, pattern string) {
		values := map[string]string{
			"GPUBW_SWITCH": own, "SLURM_TOPOLOGY_ADDR": address, "SLURM_TOPOLOGY_ADDR_PATTERN": pattern,
		}
		for _, name := range Switches(func(name string) string { return values[name] }) {
			if name == "" || strings.Contains(name, ".") || !utf8.ValidString(name) {
				t.Errorf("a switch is called %q", name)
			}
		}
	})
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
