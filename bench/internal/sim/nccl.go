package sim

import "gpubw/bench/report"

// NCCL implements machine.Network. The simulator loads no library.
func (*Machine) NCCL() *report.NCCL { return nil }
