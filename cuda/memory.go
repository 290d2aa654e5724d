package cuda

// #include "driver.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"unsafe"
)

// A Ptr is an address in the space that the host and all GPUs share.
type Ptr uint64

// A Handle lets another process map memory.
type Handle [C.sizeof_gb_handle]byte

// FreeMemory returns the bytes that are free on the device.
func (c *Context) FreeMemory() (int64, error) {
	var free, total C.size_t
	err := check("cuMemGetInfo", C.gb_cuMemGetInfo_v2(c.c, &free, &total))
	return int64(free), err
}

// Alloc allocates device memory.
func (c *Context) Alloc(bytes int64) (Ptr, error) {
	var p C.gb_u64
	err := check("cuMemAlloc", C.gb_cuMemAlloc_v2(c.c, &p, C.size_t(bytes)))
	return Ptr(p), err
}

// Free frees what Alloc returned. It may wait for all the device's work.
func (c *Context) Free(p Ptr) error {
	return check("cuMemFree", C.gb_cuMemFree_v2(c.c, C.gb_u64(p)))
}

// AllocHost allocates pinned host memory that every context can use. It lands
// where the calling thread's memory policy says.
func (c *Context) AllocHost(bytes int64) ([]byte, error) {
	var p unsafe.Pointer
	const flags = C.GB_CU_MEMHOSTALLOC_PORTABLE | C.GB_CU_MEMHOSTALLOC_DEVICEMAP
	if err := check("cuMemHostAlloc", C.gb_cuMemHostAlloc(c.c, &p, C.size_t(bytes), flags)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), bytes), nil
}

// FreeHost frees what AllocHost returned.
func (c *Context) FreeHost(b []byte) error {
	return check("cuMemFreeHost", C.gb_cuMemFreeHost(c.c, unsafe.Pointer(&b[0])))
}

// ErrNoRegister marks a refusal to register any memory at all, as under confidential computing and in some sandboxes.
var ErrNoRegister = errors.New("no memory can be registered")

// Register pins b for every context. The driver keeps the address, so b must
// not be Go's memory.
func (c *Context) Register(b []byte) error {
	err := c.register(b)
	if !errors.Is(err, ErrOperatingSystem) && !errors.Is(err, ErrNotPermitted) {
		return err
	}
	// A limit on pinned memory gives the same errors, but leaves room for one page.
	page := b[:min(len(b), os.Getpagesize())]
	if c.register(page) != nil {
		return fmt.Errorf("%w: %w", ErrNoRegister, err)
	}
	return errors.Join(err, c.Unregister(page))
}

func (c *Context) register(b []byte) error {
	const flags = C.GB_CU_MEMHOSTREGISTER_PORTABLE | C.GB_CU_MEMHOSTREGISTER_DEVICEMAP
	return check("cuMemHostRegister", C.gb_cuMemHostRegister_v2(c.c, unsafe.Pointer(&b[0]), C.size_t(len(b)), flags))
}

// Unregister undoes Register.
func (c *Context) Unregister(b []byte) error {
	return check("cuMemHostUnregister", C.gb_cuMemHostUnregister(c.c, unsafe.Pointer(&b[0])))
}

// DeviceAddress returns the address at which this context's kernels see pinned
// host memory. For registered memory it may differ from the host's.
func (c *Context) DeviceAddress(b []byte) (Ptr, error) {
	var p C.gb_u64
	err := check("cuMemHostGetDevicePointer", C.gb_cuMemHostGetDevicePointer_v2(c.c, &p, unsafe.Pointer(&b[0]), 0))
	return Ptr(p), err
}

// HostAddress returns the address that copies take for host memory which is not Go's.
func HostAddress(b []byte) Ptr { return Ptr(uintptr(unsafe.Pointer(&b[0]))) }

// Export returns a handle to what Alloc returned, for processes on this node.
// The memory must outlive their mappings.
func (c *Context) Export(p Ptr) (Handle, error) {
	var h Handle
	err := check("cuIpcGetMemHandle", C.gb_cuIpcGetMemHandle(c.c, (*C.gb_handle)(unsafe.Pointer(&h)), C.gb_u64(p)))
	return h, err
}

// Import maps what another process exported, and enables peer access to it.
func (c *Context) Import(h Handle) (Ptr, error) {
	var p C.gb_u64
	err := check("cuIpcOpenMemHandle",
		C.gb_cuIpcOpenMemHandle_v2(c.c, &p, *(*C.gb_handle)(unsafe.Pointer(&h)), C.GB_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS))
	return Ptr(p), err
}

// CloseImport undoes Import.
func (c *Context) CloseImport(p Ptr) error {
	return check("cuIpcCloseMemHandle", C.gb_cuIpcCloseMemHandle(c.c, C.gb_u64(p)))
}
