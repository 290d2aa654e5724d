package machine

import (
	"fmt"

	"gpubw/bench/report"
)

// OldestCUDA is the oldest driver that gpubw supports, in the form of Node.CUDAVersion.
const OldestCUDA = 12000

// OldDriver is the problem of a driver from before OldestCUDA.
func OldDriver(cudaVersion int) *report.Problem {
	major := cudaVersion / 1000
	minor := cudaVersion % 1000 / 10
	return &report.Problem{
		Code:   report.CodeDriver,
		Reason: fmt.Sprintf("the NVIDIA driver supports CUDA %d.%d, and gpubw needs 12.0", major, minor),
		Advice: "install driver 525 or later",
	}
}

// NotReady is the problem of a driver whose cuInit returns CUDA_ERROR_SYSTEM_NOT_READY.
func NotReady() *report.Problem {
	return &report.Problem{
		Code:   report.CodeDriver,
		Reason: "the driver says that the system is not ready (cuInit: 802), as it does while Fabric Manager is not running",
		Advice: "start nvidia-fabricmanager, in the same version as the driver",
	}
}

// NoDevice is the problem of a driver whose cuInit returns CUDA_ERROR_NO_DEVICE.
func NoDevice() *report.Problem {
	return &report.Problem{
		Code:   report.CodeDriver,
		Reason: "the NVIDIA driver finds no GPU (cuInit: 100)",
		Advice: "see whether nvidia-smi lists any, and that this container or job was given one",
	}
}

// AllHidden is the problem of a CUDA_VISIBLE_DEVICES that leaves no GPU.
func AllHidden(visible string) *report.Problem {
	if visible == "" {
		return &report.Problem{
			Code:   report.CodeDriver,
			Reason: "CUDA_VISIBLE_DEVICES is empty, which hides every GPU",
			Advice: "unset it",
			Masked: true,
		}
	}
	return &report.Problem{
		Code:   report.CodeDriver,
		Reason: "the driver finds no GPU with CUDA_VISIBLE_DEVICES=" + visible,
		Advice: "unset it, or name each GPU once as nvidia-smi -L lists it",
		Masked: true,
	}
}

// notVisible is the problem of a GPU that NVML lists and CUDA does not.
func notVisible() report.Problem {
	return report.Problem{
		Code:   report.CodeNotVisible,
		Reason: "NVML lists it, but CUDA does not",
		Advice: "look for Xid errors in dmesg; CUDA also hides whole GPUs while another has MIG instances",
	}
}

// migOn is the problem of a GPU that is divided into instances.
func migOn() report.Problem {
	return report.Problem{
		Code:   report.CodeMIG,
		Reason: "MIG is on, so no process has the whole GPU or its links",
		Advice: "test it while MIG is off",
	}
}
