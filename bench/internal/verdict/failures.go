package verdict

import (
	"slices"

	"gpubw/bench/report"
)

// failureCauses lists the causes of failed cells that become findings, in the order of those findings.
var failureCauses = []string{
	report.CodeCorrupt, report.CodeTimeout, report.CodeDeviceError, report.CodeHostMemory, report.CodeNetworkError,
}

// failureFindings gives each culprit of failed cells one finding for each cause.
func (j *judgement) failureFindings() []report.Finding {
	var findings []report.Finding
	// broken holds what each certain culprit has been named for.
	broken := map[*part][]string{}
	for _, layer := range layers {
		for _, cause := range failureCauses {
			losses := j.lossesOf(layer, func(r *reading) bool {
				return r.cell.Status == report.Failed && r.cell.Cause == cause && len(r.cell.Blame) > 0
			}, j.suspectsOfFailure)
			m := newMatrix(j.arrivals(layer, losses, nil), losses)
			losses = slices.DeleteFunc(losses, func(l loss) bool { return l.test.Network && j.followsFrom(broken, l) })
			for _, c := range m.blame(losses) {
				findings = append(findings, j.failureFinding(cause, c))
				if c.isCertain {
					broken[c.parts[0]] = append(broken[c.parts[0]], cause)
				}
			}
		}
	}
	return findings
}

// suspectsOfFailure returns the GPUs or the host that a failure was traced to, or else the NICs at its ends.
func (j *judgement) suspectsOfFailure(r *reading) pair {
	blame := r.cell.Blame
	isTraced := len(blame) == 1 && r.cell.Cause != report.CodeCorrupt
	if r.test.Network && !isTraced {
		return r.parts()
	}
	return pair{j.partAt(blame[0]), j.partAt(blame[len(blame)-1])}
}

// arrivals returns the sound pairs of a layer as if none were slow, for losses that are all or nothing. If whole is
// set, it gives the part to put in the place of each.
func (j *judgement) arrivals(layer report.Aspect, losses []loss, whole func(*part) *part) map[pair]float64 {
	arrived := map[pair]float64{}
	if len(losses) == 0 {
		return arrived
	}
	add := func(ends pair) {
		if whole != nil {
			ends = pair{whole(ends[sender]), whole(ends[receiver])}
		}
		arrived[ends] = 1
	}
	for ends := range j.sound[layer].kept {
		add(ends)
	}
	for _, l := range j.lossesOf(layer, (*reading).isLow, (*reading).parts) {
		add(l.suspects)
	}
	return arrived
}

// followsFrom reports whether a failure on the network is that of a NIC or a GPU which has been named. A GPU that
// corrupts data explains only wrong data.
func (j *judgement) followsFrom(broken map[*part][]string, l loss) bool {
	explains := func(cause string) bool { return cause != report.CodeCorrupt || l.cell.Cause == cause }
	hasBrokenOwner := func(e end) bool {
		return e.owner != nil && slices.ContainsFunc(slices.Concat(broken[e.owner], broken[e.owner.parent]), explains)
	}
	return l.atEitherEnd(hasBrokenOwner) || j.named.explain(l.parts(), faulty)
}

// failureFinding describes a culprit by the first of its cells.
func (j *judgement) failureFinding(cause string, c culprit) report.Finding {
	first := c.losses[0]
	f := j.finding(cause, faulty, first.cell.Reason+andMore(len(c.losses), "lost to it"), c)
	writesVanish := first.cell.Mismatch != nil && first.cell.Mismatch.Nothing && len(first.cell.Blame) == 2
	switch {
	case !first.test.Network && writesVanish:
		f.Advice = "peer access is offered but writes vanish, as when an IOMMU or PCIe ACS redirects them: " +
			"boot with iommu=pt or the IOMMU off, and turn ACS off on the PCIe switches"
	case !first.test.Network || first.suspects.isOnePart() || cause == report.CodeCorrupt:
	case j.nothingArrives(c):
		f.Message += "; every port is up, and nothing arrives anywhere"
		f.Advice = "that is a setting more often than a cable: " +
			"check the GID index (NCCL_IB_GID_INDEX), the MTU and the partition key on all nodes and switches"
	default:
		f = j.withGPUDirectAdvice(f, c)
	}
	return f
}

// nothingArrives reports whether no data has crossed RDMA in the whole job, though the culprit's ports are up.
func (j *judgement) nothingArrives(c culprit) bool {
	arrived := func(r *reading) bool { return r.cell.Status == report.Measured && r.atBothEnds(end.overRDMA) }
	hasRDMA := func(e end) bool { return slices.ContainsFunc(e.node.NICs, isUsableRDMA) }
	return c.losses[0].atBothEnds(hasRDMA) && !slices.ContainsFunc(j.network, arrived)
}
