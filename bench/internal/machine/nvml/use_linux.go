package nvml

import (
	"os"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpubw/bench/internal/machine"
)

// mostIdleBytes lies between the few MiB that an idle GPU has in use and the hundreds that a context takes.
const mostIdleBytes = 64 << 20

// inHostPIDNamespace reports whether this process can see all the others. The kernel gives its first PID namespace a
// fixed inode, PROC_PID_INIT_INO.
func inHostPIDNamespace() bool {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace == "pid:[4026531836]"
}

// use finds out whether another process has the GPU, given how many are computing on it.
func (l *Library) use(d nvml.Device, computing int) machine.Use {
	if computing > 0 {
		return machine.UseBusy
	}
	drawing, result := d.GetGraphicsRunningProcesses()
	switch {
	case result != nvml.SUCCESS:
		return machine.UseUnknown
	case countOthers(drawing) > 0:
		return machine.UseBusy
	case l.seesAllProcesses:
		return machine.UseIdle
	}
	return l.useByMemory(d)
}

// useByMemory is for a container, where NVML may leave out the processes of others but still counts their memory.
// It is the second choice, because on Grace the kernel's page cache takes GPU memory too.
func (l *Library) useByMemory(d nvml.Device) machine.Use {
	// The first version of this call counts what the driver reserves as used.
	if !l.has("nvmlDeviceGetMemoryInfo_v2") {
		return machine.UseUnknown
	}
	memory, result := d.GetMemoryInfo_v2()
	switch {
	case result != nvml.SUCCESS:
		return machine.UseUnknown
	case memory.Used > mostIdleBytes:
		return machine.UseBusy
	}
	return machine.UseIdle
}
