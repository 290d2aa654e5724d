//go:build kernellab

package kernellab

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gpubw/bench/report"
)

// otherNIC has a cable to switchedNIC.
const otherNIC = "0000:45:00.0"

// nameInterfaces calls the two NICs' interfaces near and far, whichever the kernel found first.
func nameInterfaces() error {
	return shell("ip link set $(ls " + devices + switchedNIC + "/net) name near\n" +
		"ip link set $(ls " + devices + otherNIC + "/net) name far")
}

func bringUp(t *testing.T, interfaces ...string) {
	for _, name := range interfaces {
		change(t, "ip link set "+name+" up", "ip link set "+name+" down")
	}
	for _, name := range interfaces {
		// For up to a second, operstate may still be that of before the interface was taken down.
		folder := "/sys/class/net/" + name
		await(t, name+" to come up", func() bool {
			return read(t, folder+"/carrier") == "1" && read(t, folder+"/operstate") == "up"
		})
	}
}

func wantNICs(t *testing.T, want ...report.NIC) {
	t.Helper()
	withGPUs(t, switchedGPU)
	got := gpubw(t, "gpubw doctor").node().NICs
	diff := cmp.Diff(want, got, cmpopts.IgnoreFields(report.NIC{}, "Index", "Model", "PCIe", "GPU", "Errors"))
	if diff != "" {
		t.Error(diff)
	}
}

var (
	nearNIC = report.NIC{
		Name: "near", Kind: report.NICEthernet, State: report.NICUp, Rate: 0.125, PCI: switchedNIC, GPUPCI: switchedGPU,
		Shared: &report.Sharing{GPUs: []string{switchedGPU, switchedSibling}},
	}
	farNIC = report.NIC{
		Name: "far", Kind: report.NICEthernet, State: report.NICDown, PCI: otherNIC, GPUPCI: directGPU,
		Shared: &report.Sharing{GPUs: []string{directGPU, degradedGPU}},
	}
)

// Their traffic is counted by the interfaces below them.
func TestBondsAndVLANsAreNoNICs(t *testing.T) {
	in(t, "pci")
	change(t, `modprobe -a bonding 8021q veth
		ip link add bond type bond; ip link set near master bond; ip link set bond up
		ip link add vlan up link bond type vlan id 7
		ip link add veth type veth peer name enslaved; ip link set enslaved master bond
		ip link add unplugged type veth peer name unplugged2`,
		"ip link delete bond; ip link delete veth; ip link delete unplugged")
	bringUp(t, "near", "veth")
	wantNICs(t, nearNIC, farNIC, report.NIC{Name: "veth", Kind: report.NICVirtual, State: report.NICUp})
}

func TestSoftRoCE(t *testing.T) {
	in(t, "pci")
	bringUp(t, "near")
	change(t, "modprobe -a crc32_generic rdma_rxe; rdma link add rxe0 type rxe netdev near", "rdma link delete rxe0")
	wantNICs(t, nearNIC, farNIC)

	// With a PCI parent it passes for a card. Its port is the kernel's own.
	change(t, `ports=$(realpath /sys/class/infiniband/rxe0/ports)
		mount -t tmpfs tmpfs /sys/class/infiniband
		mkdir /sys/class/infiniband/rxe0
		ln -s $ports /sys/class/infiniband/rxe0/ports
		ln -s `+devices+switchedNIC+` /sys/class/infiniband/rxe0/device`, "umount /sys/class/infiniband")
	rate := read(t, "/sys/class/infiniband/rxe0/ports/1/rate")
	if !strings.HasPrefix(rate, "2.5 Gb/sec") {
		t.Fatal("the port runs at", rate)
	}
	card := nearNIC
	card.Name = "rxe0"
	card.Kind = report.NICRoCE
	card.Rate = 2.5 / 8
	management := farNIC
	management.GPUPCI = ""
	management.Shared = nil
	wantNICs(t, card, management)
}
