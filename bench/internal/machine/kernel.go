package machine

import "gpubw/bench/report"

// A Kernel is a variant of the kernel that does a piece of work. All variants move the same bytes.
// They differ in how they divide them among the GPU's threads, and which is fastest depends on the GPU and the path.
type Kernel string

// The variants for host and peer paths. The first two also run within one GPU.
const (
	// KernelStride has nvbandwidth's launch geometry: one block of 512 threads on each
	// multiprocessor, and twelve 16-byte loads a thread, each a whole grid after the last.
	KernelStride Kernel = "stride"
	// KernelResident keeps up to four blocks on each multiprocessor, which take tiles of 32 KiB in turn.
	KernelResident Kernel = "resident"
	// KernelStrideNVLink and KernelResidentNVLink ask the driver to place the blocks for the best use of NVLink.
	// They need compute capability 10.0 and a driver for CUDA 13.
	KernelStrideNVLink   Kernel = "stride-nvlink"
	KernelResidentNVLink Kernel = "resident-nvlink"
)

// The variants within one GPU launch a block for each tile. For a copy that is smaller
// than the L2 cache or shares the GPU, they keep their tiles and make their blocks resident.
const (
	KernelTile32K Kernel = "tile-32k"
	KernelTile8K  Kernel = "tile-8k"
	// KernelTileWide is KernelTile32K with 256-bit loads and stores. It needs compute capability 10.0.
	KernelTileWide Kernel = "tile-wide"
)

// The variants of the bulk copy (TMA) differ in the stages of shared memory that the data passes through.
const (
	KernelBulk4x8K  Kernel = "bulk-4x8k"  // four stages of 8 KiB a block
	KernelBulk1x32K Kernel = "bulk-1x32k" // one stage of 32 KiB a block
	KernelBulkFull  Kernel = "bulk-full"  // one block a multiprocessor, with nearly all its shared memory in four stages
	// KernelBulkTile runs only within one GPU. Like the other tiles it launches a block for each, here of 16 KiB.
	KernelBulkTile Kernel = "bulk-tile"
)

// Kernels lists every variant.
func Kernels() []Kernel {
	return []Kernel{
		KernelStride, KernelResident, KernelStrideNVLink, KernelResidentNVLink,
		KernelTile32K, KernelTile8K, KernelTileWide,
		KernelBulk4x8K, KernelBulk1x32K, KernelBulkFull, KernelBulkTile,
	}
}

// Candidates lists the variants that can do a kind of work, the default first. Local means within one GPU.
// The copy engines and the CPUs have none, and neither do chases and broadcasts.
func Candidates(op Op, engine report.Engine, local bool) []Kernel {
	isBulkCopy := engine == report.EngineTMA && op == Copy
	switch {
	case isBulkCopy && local:
		return []Kernel{KernelBulk4x8K, KernelBulk1x32K, KernelBulkFull, KernelBulkTile}
	case isBulkCopy:
		return []Kernel{KernelBulk4x8K, KernelBulk1x32K, KernelBulkFull}
	case engine != report.EngineSM || op == Chase || op == Broadcast:
		return nil
	case !local:
		return []Kernel{KernelStride, KernelResident, KernelStrideNVLink, KernelResidentNVLink}
	case op == Read:
		// In published logs this layout reads 95 % of an H200's ceiling.
		return []Kernel{KernelStride, KernelResident, KernelTile32K, KernelTile8K, KernelTileWide}
	}
	return []Kernel{KernelTile32K, KernelTile8K, KernelTileWide, KernelResident, KernelStride}
}
