package report

// Errors holds the error counters of a GPU or of a link, from before and after the load.
type Errors struct {
	Before Counters `json:"before,omitempty"`
	// After is empty if there was no load, as with doctor, or if the GPU no longer answered.
	After Counters `json:"after,omitempty"`
	// Seconds is the time between the two readings.
	Seconds float64 `json:"seconds,omitempty"`
	// Xids lists the numbers of the Xid errors that the driver raised during the run, each once.
	Xids []int `json:"xids,omitempty"`
	// Recovery is what the driver says must be done before the GPU is used again.
	Recovery Recovery `json:"recovery,omitempty"`
}

// Rise returns how far a counter rose under the load. That is unknown unless the counter was read both times, and
// was not reset in between.
func (e *Errors) Rise(c Counter) (rise int64, known bool) {
	if e == nil {
		return 0, false
	}
	before, readBefore := e.Before[c]
	after, readAfter := e.After[c]
	if !readBefore || !readAfter || after < before {
		return 0, false
	}
	return after - before, true
}

// Latest returns the last value that was read of a counter.
func (e *Errors) Latest(c Counter) (value int64, known bool) {
	if e == nil {
		return 0, false
	}
	if after, ok := e.After[c]; ok {
		return after, true
	}
	value, known = e.Before[c]
	return value, known
}

// Counters holds the counters that could be read at one moment. One that is absent is unknown, not zero.
type Counters map[Counter]int64

// A Counter names a count of errors. Most run from the driver's or the system's start.
type Counter string

// The counters. Those of NVLink and C2C are totals over a GPU's links.
const (
	CounterPCIeReplays      Counter = "pcie_replays"      // packets that had to be sent again
	CounterPCIeRollovers    Counter = "pcie_rollovers"    // four replays in a row, which retrain the link
	CounterAERCorrectable   Counter = "aer_correctable"   // at both ends of the link
	CounterAERUncorrectable Counter = "aer_uncorrectable" // fatal or not, at both ends of the link

	CounterNVLinkCRC        Counter = "nvlink_crc"              // up to NVLink 4; a replay corrects each
	CounterNVLinkReplays    Counter = "nvlink_replays"          // up to NVLink 4
	CounterNVLinkRecoveries Counter = "nvlink_recoveries"       // times that a link had to be trained again
	CounterNVLinkBadPackets Counter = "nvlink_bad_packets"      // from NVLink 5 on: past correction, or discarded
	CounterNVLinkSymbols    Counter = "nvlink_symbol_errors"    // from NVLink 5 on, as are the next three
	CounterNVLinkEffective  Counter = "nvlink_effective_errors" // left after forward error correction
	CounterNVLinkIntegrity  Counter = "nvlink_integrity_errors" // times that local errors passed a threshold
	CounterNVLinkHeaders    Counter = "nvlink_header_errors"    // NVML's general receive errors

	CounterC2CCRC     Counter = "c2c_crc"
	CounterC2CReplays Counter = "c2c_replays"

	CounterECCCorrected   Counter = "ecc_corrected"
	CounterECCUncorrected Counter = "ecc_uncorrected"
	CounterRemappedRows   Counter = "remapped_rows" // in the GPU's whole life
	CounterRemapPending   Counter = "remap_pending" // 1 while a row waits for a reset to be remapped
	CounterRemapFailed    Counter = "remap_failed"  // 1 if a row could not be remapped

	CounterXids Counter = "xids" // Xid errors since the run began
)

// A Recovery is an action that the driver asks for after an error.
type Recovery string

// The actions.
const (
	RecoveryReset         Recovery = "reset"
	RecoveryReboot        Recovery = "reboot"
	RecoveryDrainPeers    Recovery = "drain-p2p"
	RecoveryDrainAndReset Recovery = "drain-and-reset"
	RecoveryIMEX          Recovery = "recover-imex-domain"
)
