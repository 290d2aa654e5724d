package nvml

import (
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpubw/bench/report"
)

// fabricInfo asks for the newest form of a GPU's fabric information. Drivers before 550 have no health mask.
func (l *Library) fabricInfo(d nvml.Device) (nvml.GpuFabricInfo_v2, nvml.Return) {
	if l.has("nvmlDeviceGetGpuFabricInfoV") {
		info, result := d.GetGpuFabricInfoV().V2()
		if result == nvml.SUCCESS {
			return info, result
		}
	}
	if !l.has("nvmlDeviceGetGpuFabricInfo") {
		return nvml.GpuFabricInfo_v2{}, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	old, result := d.GetGpuFabricInfo()
	return nvml.GpuFabricInfo_v2{
		ClusterUuid: old.ClusterUuid, CliqueId: old.CliqueId, State: old.State, Status: old.Status,
	}, result
}

// describeFabric gives a GPU's registration, and the name of its NVLink domain. A domain that ends at the node's edge
// has no cluster UUID, and gets no name.
func describeFabric(info nvml.GpuFabricInfo_v2) (registration *report.Registration, domain string) {
	// The status means something only once the state is "completed".
	status := nvml.Return(info.Status)
	switch {
	case info.State == nvml.GPU_FABRIC_STATE_NOT_STARTED:
		return &report.Registration{State: report.RegistrationNotStarted}, ""
	case info.State == nvml.GPU_FABRIC_STATE_IN_PROGRESS:
		return &report.Registration{State: report.RegistrationInProgress}, ""
	case info.State != nvml.GPU_FABRIC_STATE_COMPLETED, status == nvml.ERROR_NOT_SUPPORTED:
		return nil, ""
	case status != nvml.SUCCESS:
		// go-nvml's string points into the library, which Close unloads.
		return &report.Registration{State: report.RegistrationFailed, Error: strings.Clone(status.Error())}, ""
	}
	if info.ClusterUuid != [16]uint8{} {
		domain = fmt.Sprintf("%x.%d", info.ClusterUuid, info.CliqueId)
	}
	return &report.Registration{State: report.RegistrationCompleted, Health: fabricFaults(info.HealthMask)}, domain
}

// healthFlags are the two-bit entries of the health mask. Each is 0 if it is not supported, 1 if true and 2 if false.
var healthFlags = []struct {
	shift int
	fault report.FabricFault
}{
	{shift: nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW, fault: report.FabricDegraded},
	{shift: nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY, fault: report.FabricRecovering},
	{shift: nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY, fault: report.FabricRouteFailed},
	{shift: nvml.GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY, fault: report.FabricAccessTimeout},
}

func fabricFaults(mask uint32) []report.FabricFault {
	const isTrue = 1
	var faults []report.FabricFault
	for _, flag := range healthFlags {
		if mask>>flag.shift&0x3 == isTrue {
			faults = append(faults, flag.fault)
		}
	}
	// CUDA 13's header adds four bits, in which every value above "correct" names a mistake in the configuration.
	const configurationShift, correct = 8, 1
	if mask>>configurationShift&0xf > correct {
		faults = append(faults, report.FabricMisconfigured)
	}
	return faults
}
