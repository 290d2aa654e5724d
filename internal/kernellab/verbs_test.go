//go:build kernellab

package kernellab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"gpubw/bench/report"
)

// joinNetwork gives this guest its addresses, and soft RoCE on the second cable.
func joinNetwork(number int) error {
	return shell(fmt.Sprintf(`modprobe -a e1000e crc32_generic rdma_rxe rdma_ucm ib_uverbs sch_netem
		printf '127.0.0.1 localhost\n10.0.0.1 verbs\n10.0.0.2 peer\n' >/run/hosts
		mount --bind /run/hosts /etc/hosts
		ip address add 10.0.0.%[1]d/24 dev eth0
		ip address add 10.1.0.%[1]d/24 dev eth1
		ip link set eth0 up
		ip link set eth1 up mtu 4200
		until grep -q up /sys/class/net/eth1/operstate; do sleep 0.2; done
		rdma link add rxe1 type rxe netdev eth1`, number))
}

// servePeer runs the command lines that testdata/rsh sends, until the lab ends.
func servePeer() error {
	err := joinNetwork(2)
	if err != nil {
		return err
	}
	return shell("socat -t 9999 TCP-LISTEN:2222,bind=10.0.0.2,fork,reuseaddr EXEC:bash,stderr")
}

func setUpVerbs() error { return errors.Join(joinNetwork(1), shell("rsh peer true")) }

// mpiexec starts a rank in each guest. Their messages can take no other way than verbs.
const mpiexec = "mpiexec.mpich -hosts verbs,peer -n 2 -launcher ssh -launcher-exec /run/bin/rsh -iface eth0 " +
	"-genv UCX_TLS rc_verbs,ud_verbs,self -genv UCX_NET_DEVICES rxe1:1 " +
	"-genv UCX_IB_GID_INDEX 1 -genv UCX_UD_VERBS_ETH_DGID_CHECK n " +
	"-genv UCX_RC_TIMEOUT 200ms -genv UCX_UD_TIMEOUT 10m "

// shape sets what the RDMA cable does to packets in both directions, in the words of netem.
func shape(t testing.TB, netem string) {
	both := func(line string) string { return line + "; rsh peer " + line }
	change(t, both("tc qdisc add dev eth1 root netem limit 5000 "+netem), both("tc qdisc delete dev eth1 root"))
}

func roceCounter(t testing.TB, name string) int64 {
	count, err := strconv.ParseInt(read(t, "/sys/class/infiniband/rxe1/ports/1/hw_counters/"+name), 10, 64)
	must(t, err)
	return count
}

func TestMPIOverVerbs(t *testing.T) {
	in(t, "verbs")
	shape(t, "rate 16mbit")
	reserve(t, 20)
	sent := roceCounter(t, "sent_pkts")
	r := gpubw(t, mpiexec+"gpubw -t network_host_memcpy_mpi -b 1 -i 1 -H")
	r.wantMeasured(2)
	for _, c := range r.cells() {
		if !slices.Equal(c.Via, []string{"eth1", "eth1"}) || c.Ceiling != 0.125 {
			t.Errorf("%s -> %s went via %v, whose ceiling is %v", c.Src, c.Dst, c.Via, c.Ceiling)
		}
	}
	const packetsInAMessage = 1 << 20 / 4096
	if roceCounter(t, "sent_pkts")-sent < packetsInAMessage {
		t.Error("the messages did not go through verbs")
	}
	i := slices.IndexFunc(r.Nodes, func(n report.Node) bool { return n.Name == guest })
	r.Nodes = r.Nodes[i:]
	r.wantBuffers("host0 2MiB")
}

func TestMPIOverVerbsWithLossAndDelay(t *testing.T) {
	in(t, "verbs")
	shape(t, "delay 5ms loss 2%")
	await(t, "a lost packet", func() bool {
		outOfOrder := roceCounter(t, "out_of_seq_request") + roceCounter(t, "completer_retry_err")
		r := gpubw(t, mpiexec+"gpubw -t network_host_memcpy_mpi,network_host_latency_mpi -b 256KiB -i 1")
		r.wantMeasured(4)
		// No load on the host can make a message arrive sooner than the cable lets it.
		for _, c := range r.Tests[1].Cells {
			if c.Value < 5e6 {
				t.Errorf("a message crossed a delay of 5 ms in %v ns", c.Value)
			}
		}
		return roceCounter(t, "out_of_seq_request")+roceCounter(t, "completer_retry_err") > outOfOrder
	})
}

// BenchmarkMPIAgainstPerftest reports gpubw's reading as a share of ib_write_bw's, with messages of 1 MiB.
func BenchmarkMPIAgainstPerftest(b *testing.B) {
	in(b, "verbs")
	shape(b, "rate 16mbit")
	var ours, theirs float64
	for b.Loop() {
		theirs += perftest(b)
		r := gpubw(b, mpiexec+"gpubw -t network_host_memcpy_mpi -b 1 -i 3")
		r.wantMeasured(2)
		i := slices.IndexFunc(r.cells(), func(c report.Cell) bool { return c.Src == "verbs" })
		ours += r.cells()[i].Value * 1e9
	}
	b.ReportMetric(ours/float64(b.N)/1e6, "gpubw-MB/s")
	b.ReportMetric(theirs/float64(b.N)/1e6, "perftest-MB/s")
	b.ReportMetric(ours/theirs, "ratio")
}

// perftest returns the bytes a second that ib_write_bw writes to the peer.
func perftest(t testing.TB) float64 {
	const command = "ib_write_bw --ib-dev rxe1 --gid-index 1 --size 8192 --iters 1024 " +
		"--tx-depth 128 --qp-timeout 19 --CPU-freq"
	o := run(t, "rsh peer "+command+" >/dev/null & "+
		"until rsh peer ss -ltn | grep -q :18515; do sleep 1; done; "+command+" --output message_rate peer; wait")
	// It counts millions of messages to six decimals, so they must be small for three digits.
	millions, err := strconv.ParseFloat(regexp.MustCompile(`[\d.]+`).FindString(o.stdout), 64)
	if err != nil {
		t.Fatalf("ib_write_bw: %s%s", o.stdout, o.stderr)
	}
	return millions * 1e6 * 8192
}
