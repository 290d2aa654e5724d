package machine

import "gpubw/bench/report"

// Links is the state of a node's links at one moment, as NVML and sysfs show it without a load.
type Links struct {
	// Cards is empty if NVML does not answer.
	Cards []Card
	NICs  []report.NIC
}
