package host

import (
	"embed"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// This returns the running system. Windows has no /sys, so it looks like one NUMA node.
func This() System {
	s := System{
		Root:              embed.FS{},
		NoNUMA:            "gpubw does not place memory on NUMA nodes on Windows",
		registryHasNVIDIA: hasNVIDIADevice(),
	}
	for cpu := range runtime.NumCPU() {
		s.Allowed = append(s.Allowed, cpu)
	}
	return s
}

func hasNVIDIADevice() bool {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Enum\PCI`, registry.ENUMERATE_SUB_KEYS)
	if err != nil {
		return false
	}
	defer key.Close()
	names, _ := key.ReadSubKeyNames(0)
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "VEN_10DE") })
}

func memorySize(System) (total, free int64) {
	// MEMORYSTATUSEX: its own length, then the total and the available physical memory.
	status := [8]uint64{64}
	call := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	ok, _, _ := call.Call(uintptr(unsafe.Pointer(&status)))
	if ok == 0 {
		return 0, 0
	}
	return int64(status[1]), int64(status[2])
}

// Pause sleeps. Go uses Windows's high-resolution timers where there are any.
func Pause(d time.Duration) { time.Sleep(d) }

// confine leaves the placing of threads and memory to Windows.
func confine([]int, int) {}

func anchor([]byte) {}

// reserve never takes large pages, which need a privilege that accounts lack by default.
func (System) reserve(bytes int64, _ bool) (b []byte, free func() error, err error) {
	const commit = windows.MEM_RESERVE | windows.MEM_COMMIT
	address, err := windows.VirtualAlloc(0, uintptr(bytes), commit, windows.PAGE_READWRITE)
	if err != nil {
		return nil, nil, fmt.Errorf("VirtualAlloc: %w", err)
	}
	b = unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes)
	return b, func() error { return windows.VirtualFree(address, 0, windows.MEM_RELEASE) }, nil
}

// Windows has no pools of reserved pages, so nothing calls these.

func mapReserved(int64, int64) (Block, error) { return Block{}, errors.ErrUnsupported }

func touch([]byte) error { return errors.ErrUnsupported }
