package host

import (
	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// The counters of damage to a link. Those of drops and of waiting are left out: congestion raises them too.
var (
	rdmaErrorCounters = []string{
		"counters/symbol_error", "counters/port_rcv_errors", "counters/link_error_recovery", "counters/link_downed",
		"hw_counters/rx_icrc_encapsulated",
	}
	netdevErrorCounters = []string{
		"statistics/rx_crc_errors", "statistics/rx_frame_errors", "statistics/tx_carrier_errors",
	}
)

// retryCounters rise when a sender learns that a packet was lost, wherever that was.
var retryCounters = []string{"hw_counters/packet_seq_err", "hw_counters/local_ack_timeout_err"}

// Counters reads a port's counters. It returns false if none shows its traffic.
func (s System) Counters(p Port) (machine.NICCounters, bool) {
	var c machine.NICCounters
	c.Errors, _ = s.errorCount(p)
	portDowns, _ := s.sum(p.rdma, "counters/link_downed")
	carrierDowns, _ := s.sum(p.netdev, "carrier_down_count")
	c.LinkDowns = max(portDowns, carrierDowns)
	sent, hasIP := s.sum(p.netdev, "statistics/tx_bytes")
	received, _ := s.sum(p.netdev, "statistics/rx_bytes")
	if p.rdma == "" {
		c.Sent = sent
		c.Received = received
		return c, hasIP
	}
	c.SentOverIP = sent
	c.ReceivedOverIP = received
	c.Retries, _ = s.sum(p.rdma, retryCounters...)
	var hasRDMA bool
	c.Sent, hasRDMA = s.rdmaBytes(p, "port_xmit_data", "tx_bytes")
	c.Received, _ = s.rdmaBytes(p, "port_rcv_data", "rx_bytes")
	// An InfiniBand port counts IP too. On Ethernet, each counts only its own.
	if hasRDMA && p.Kind == report.NICInfiniBand {
		c.Sent -= sent
		c.Received -= received
	}
	return c, hasRDMA || hasIP
}

// rdmaBytes reads InfiniBand's standard counter, or else the driver's own, which is all that EFA has.
func (s System) rdmaBytes(p Port, standard, own string) (int64, bool) {
	words, ok := s.sum(p.rdma, "counters/"+standard)
	if ok {
		// It counts in words of four bytes.
		return 4 * words, true
	}
	return s.sum(p.rdma, "hw_counters/"+own)
}

// errorCount adds up the error counters that a port has. It returns false if it has none.
func (s System) errorCount(p Port) (int64, bool) {
	ofRDMA, hasRDMA := s.sum(p.rdma, rdmaErrorCounters...)
	ofNetdev, hasNetdev := s.sum(p.netdev, netdevErrorCounters...)
	return ofRDMA + ofNetdev, hasRDMA || hasNetdev
}

// sum adds up some counters of a folder. It returns false if none can be read.
func (s System) sum(dir string, counters ...string) (total int64, known bool) {
	for _, counter := range counters {
		count, ok := s.number(dir + "/" + counter)
		total += count
		known = known || ok
	}
	return total, known
}
