package measure

import (
	"fmt"
	"slices"

	"gpubw/bench/report"
)

// loseAllGPUs takes in an error after which every GPU of this process fails, so that probing cannot tell which caused
// it. The others are not at fault, and their transfers are skipped from here on. Where nothing points to a GPU, the
// transfers that were running fail, and the node is blamed.
func (a *attempt) loseAllGPUs(failed []*transfer, node string, err error) {
	blame := a.stickyCulprits(failed)
	fault := &failure{Cause: report.CodeDeviceError, Reason: err.Error(), Blame: blame, Dead: true}
	culprit := "one of its GPUs"
	switch len(blame) {
	case 0:
		fault.Blame = []report.Place{report.Place(node)}
		fault.Reason += "; several GPUs were at work, and nothing shows which of them caused it"
		a.unexplained = fault
	case 1:
		culprit = string(blame[0])
	}
	takenDown := &failure{
		Skip:   true,
		Dead:   true,
		Reason: fmt.Sprintf("an error on %s ended all CUDA work in the process; test the others with --devices", culprit),
	}
	for place, d := range a.runner.devices {
		switch {
		case d.dead != nil:
		case slices.Contains(blame, place):
			d.dead = fault
		default:
			d.dead = takenDown
		}
	}
}

// stickyCulprits returns the GPUs of this rank on which NVML saw a fault. If there are none, it returns those that had
// a part in every one of this rank's failed transfers.
func (a *attempt) stickyCulprits(failed []*transfer) []report.Place {
	var faulted, common []report.Place
	for place, d := range a.runner.devices {
		if d.dead != nil {
			continue
		}
		if d.Faulted() {
			faulted = append(faulted, place)
		}
		withoutIt := func(t *transfer) bool {
			devices := a.devicesOf(t)
			return len(devices) > 0 && !slices.Contains(devices, d)
		}
		if !slices.ContainsFunc(failed, withoutIt) {
			common = append(common, place)
		}
	}
	if len(faulted) > 0 {
		return slices.Sorted(slices.Values(faulted))
	}
	if len(common) > 2 {
		return nil // a broadcast has them all
	}
	return slices.Sorted(slices.Values(common))
}
