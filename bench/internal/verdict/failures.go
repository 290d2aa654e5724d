package verdict

import (
	"slices"

	"gpubw/bench/report"
)

// failureCauses lists the causes of failed cells that become findings, in the order of those findings.
var failureCauses = []string{
	report.CodeCorrupt, report.CodeTimeout, report.CodeDeviceError, report.CodeHostMemory, report.CodeNetworkError,
}

// failureFindings gives each culprit of a layer's failed cells one finding for each cause.
func (j *judgement) failureFindings(layer report.Aspect) []report.Finding {
	var findings []report.Finding
	for _, cause := range failureCauses {
		losses := j.lossesOf(layer, func(r *reading) bool {
			return r.cell.Status == report.Failed && r.cell.Cause == cause && len(r.cell.Blame) > 0
		}, j.suspectsOfFailure)
		m := newMatrix(j.arrivals(layer, losses, nil), losses)
		for _, c := range m.blame(slices.DeleteFunc(losses, j.followsFromAnother)) {
			findings = append(findings, j.failureFinding(cause, m.narrowed(c, aloneHadOutage)))
		}
	}
	return findings
}

// aloneHadOutage tells of an outage that was over before a second pair could meet it.
func aloneHadOutage(l loss, role int) bool {
	return l.test.Network && l.ends[role].hadOutage() && !l.ends[1-role].hadOutage()
}

func (e end) hadOutage() bool {
	return e.node.FellSilent || slices.ContainsFunc(e.nics, func(nic *report.NIC) bool { return nic.LinkDowns > 0 })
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

// followsFromAnother reports whether a failure on the network is that of a NIC or a GPU which has been named. A part
// that corrupts data explains only wrong data. Transfers that run together last as long as the slowest, so a slow NIC
// explains their timeouts.
func (j *judgement) followsFromAnother(l loss) bool {
	if !l.test.Network {
		return false
	}
	causes := []string{l.cell.Cause, report.CodeTimeout, report.CodeDeviceError, report.CodeNetworkError}
	owners := pair{l.ends[sender].owner, l.ends[receiver].owner}
	waitsForSlowNIC := l.cell.Cause == report.CodeTimeout && l.test.Pattern != report.OneWay && j.hasSlowNIC
	return waitsForSlowNIC || j.named.explain(l.parts(), faulty, causes...) || j.certain.explain(owners, faulty, causes...)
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
