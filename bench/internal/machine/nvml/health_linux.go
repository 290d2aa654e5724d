package nvml

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// Observe reads what changes with load, for a GPU of the survey.
func (l *Library) Observe(uuid string) machine.Observation {
	g, ok := l.gpus[uuid]
	if !ok {
		return machine.Observation{}
	}
	return machine.Observation{
		PCIeGen:   known(g.device.GetCurrPcieLinkGeneration()),
		PCIeWidth: known(g.device.GetCurrPcieLinkWidth()),
		Clocks:    l.clocks(g),
	}
}

// Faulted reports whether a GPU of the survey has had an Xid error since then, or is lost.
func (l *Library) Faulted(uuid string) bool {
	g, ok := l.gpus[uuid]
	if !ok {
		return false
	}
	l.collectXids()
	return g.xids.count > 0 || g.isLost()
}

// Health reads the counters, the temperature, the power and the clocks of a GPU of the survey.
func (l *Library) Health(uuid string) machine.Health {
	g, ok := l.gpus[uuid]
	if !ok {
		return machine.Health{}
	}
	counters, recovery := g.errors()
	health := machine.Health{
		Counters:  counters,
		Recovery:  recovery,
		Watts:     float64(known(g.device.GetPowerUsage())) / 1000,
		Clocks:    l.clocks(g),
		Processes: countOthersSharing(g.device),
	}
	// CUDA 13 deprecates this call.
	if l.has("nvmlDeviceGetTemperature") {
		health.Celsius = int(known(g.device.GetTemperature(nvml.TEMPERATURE_GPU)))
	}
	l.collectXids()
	health.Xids = slices.Clone(g.xids.numbers)
	if g.xids.watched || g.xids.count > 0 {
		health.Counters[report.CounterXids] = g.xids.count
	}
	return health
}

// recoveries translates nvmlDeviceGpuRecoveryAction_t. The last three are from CUDA 13's header.
var recoveries = map[int]report.Recovery{
	1: report.RecoveryReset,
	2: report.RecoveryReboot,
	3: report.RecoveryDrainPeers,
	4: report.RecoveryDrainAndReset,
	5: report.RecoveryIMEX,
	6: report.RecoveryReset,
	7: report.RecoveryReboot,
}

// counterFields says which of NVML's fields add up to each counter.
type counterFields map[report.Counter][]uint32

var (
	gpuCounters = counterFields{
		report.CounterPCIeReplays:    {nvml.FI_DEV_PCIE_REPLAY_COUNTER},
		report.CounterPCIeRollovers:  {nvml.FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER},
		report.CounterECCCorrected:   {nvml.FI_DEV_ECC_SBE_VOL_TOTAL},
		report.CounterECCUncorrected: {nvml.FI_DEV_ECC_DBE_VOL_TOTAL},
		report.CounterRemappedRows:   {nvml.FI_DEV_REMAPPED_COR, nvml.FI_DEV_REMAPPED_UNC},
		report.CounterRemapPending:   {nvml.FI_DEV_REMAPPED_PENDING},
		report.CounterRemapFailed:    {nvml.FI_DEV_REMAPPED_FAILURE},
	}
	nvlink4Counters = counterFields{
		report.CounterNVLinkCRC:        {nvml.FI_DEV_NVLINK_ERROR_DL_CRC},
		report.CounterNVLinkReplays:    {nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY},
		report.CounterNVLinkRecoveries: {nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY},
	}
	// A packet that the far end has already marked as bad is left out, since it went wrong on another link.
	nvlink5Counters = counterFields{
		report.CounterNVLinkRecoveries: {nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS},
		report.CounterNVLinkBadPackets: {
			nvml.FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS,
			nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS,
			nvml.FI_DEV_NVLINK_COUNT_XMIT_DISCARDS,
		},
		report.CounterNVLinkSymbols:   {nvml.FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS},
		report.CounterNVLinkEffective: {nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS},
		report.CounterNVLinkIntegrity: {nvml.FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS},
		report.CounterNVLinkHeaders:   {nvml.FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS},
	}
	c2cCounters = counterFields{
		report.CounterC2CCRC:     {nvml.FI_DEV_C2C_LINK_ERROR_INTR},
		report.CounterC2CReplays: {nvml.FI_DEV_C2C_LINK_ERROR_REPLAY},
	}
)

// errors reads all the error counters, and the recovery that the driver asks for, in one call.
func (g *gpu) errors() (report.Counters, report.Recovery) {
	parts := g.counterParts()
	wanted := fieldsOf(wholeGPU, nvml.FI_DEV_GET_GPU_RECOVERY_ACTION)
	for _, fields := range parts {
		wanted = append(wanted, fields...)
	}
	values := readFields(g.device, wanted)
	counters := report.Counters{}
	for counter, fields := range parts {
		sum, ok := values.sum(fields)
		if ok {
			counters[counter] = sum
		}
	}
	return counters, recoveries[values.get(nvml.FI_DEV_GET_GPU_RECOVERY_ACTION, 0)]
}

// counterParts lists the fields of each counter. It takes the links that were up at the survey, so that two readings
// are always sums over the same links.
func (g *gpu) counterParts() map[report.Counter][]field {
	parts := map[report.Counter][]field{}
	add := func(counters counterFields, scopes []int) {
		for counter, ids := range counters {
			parts[counter] = fieldsOf(scopes, ids...)
		}
	}
	add(gpuCounters, wholeGPU)
	add(c2cCounters, g.c2cLinksUp)
	if g.major >= blackwell {
		add(nvlink5Counters, g.nvLinksUp)
	} else {
		add(nvlink4Counters, g.nvLinksUp)
	}
	return parts
}

func (l *Library) clocks(g *gpu) report.Clocks {
	return report.Clocks{
		SM:        int(known(g.device.GetClockInfo(nvml.CLOCK_SM))),
		Memory:    int(known(g.device.GetClockInfo(nvml.CLOCK_MEM))),
		MaxSM:     g.maxSMClock,
		MaxMemory: g.maxMemoryClock,
		Reasons:   l.throttleReasons(g.device),
	}
}

// throttleBits leaves out idleness and clock settings, which hold clocks down too but are no fault.
var throttleBits = []struct {
	bit    uint64
	reason report.ThrottleReason
}{
	{bit: nvml.ClocksThrottleReasonSwPowerCap, reason: report.ThrottlePowerCap},
	{bit: nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, reason: report.ThrottlePowerBrake},
	{bit: nvml.ClocksThrottleReasonSwThermalSlowdown, reason: report.ThrottleSoftwareThermal},
	{bit: nvml.ClocksThrottleReasonHwThermalSlowdown, reason: report.ThrottleHardwareThermal},
	{bit: nvml.ClocksThrottleReasonHwSlowdown, reason: report.ThrottleHardwareSlowdown},
}

func (l *Library) throttleReasons(d nvml.Device) []report.ThrottleReason {
	const slowdown = nvml.ClocksThrottleReasonHwSlowdown
	active := l.clockEvents(d)
	// NVML may also report a hardware slowdown while the clocks change, so that counts only if it is still there.
	if active&slowdown != 0 && l.clockEvents(d)&slowdown == 0 {
		active &^= slowdown
	}
	var reasons []report.ThrottleReason
	for _, t := range throttleBits {
		if active&t.bit != 0 {
			reasons = append(reasons, t.reason)
		}
	}
	return reasons
}

func (l *Library) clockEvents(d nvml.Device) uint64 {
	switch {
	case l.has("nvmlDeviceGetCurrentClocksEventReasons"):
		return known(d.GetCurrentClocksEventReasons())
	case l.has("nvmlDeviceGetCurrentClocksThrottleReasons"):
		return known(d.GetCurrentClocksThrottleReasons())
	}
	return 0
}
