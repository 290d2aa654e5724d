package hardware

import (
	"errors"
	"fmt"
	"slices"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
	"gpubw/cuda"
	"gpubw/cuda/kernels"
)

// The major compute capabilities, and the driver, that some kernels need.
const (
	hopper    = 9
	blackwell = 10
	cuda13    = 13000
)

// A variant says how a machine.Kernel is launched.
type variant struct {
	engine report.Engine
	shape  shaper
	// tiled asks for a block for each tile, where that is safe.
	tiled      bool
	nvlinkHint bool
	// leastMajor is the compute capability that it needs.
	leastMajor int
}

// A shaper picks the kernel for an operation, and its blocks.
type shaper func(machine.Op, device) kernels.Shape

var variants = map[machine.Kernel]variant{
	machine.KernelStride:         {engine: report.EngineSM, shape: strided},
	machine.KernelStrideNVLink:   {engine: report.EngineSM, shape: strided, nvlinkHint: true},
	machine.KernelResident:       {engine: report.EngineSM, shape: tiles32K},
	machine.KernelResidentNVLink: {engine: report.EngineSM, shape: tiles32K, nvlinkHint: true},
	machine.KernelTile32K:        {engine: report.EngineSM, shape: tiles32K, tiled: true},
	machine.KernelTile8K:         {engine: report.EngineSM, shape: tiles8K, tiled: true},
	machine.KernelTileWide:       {engine: report.EngineSM, shape: tilesWide, tiled: true, leastMajor: blackwell},
	machine.KernelBulk4x8K:       {engine: report.EngineTMA, shape: bulk4x8K, leastMajor: hopper},
	machine.KernelBulk1x32K:      {engine: report.EngineTMA, shape: bulk1x32K, leastMajor: hopper},
	machine.KernelBulkFull:       {engine: report.EngineTMA, shape: bulkFull, leastMajor: hopper},
	machine.KernelBulkTile:       {engine: report.EngineTMA, shape: bulk1x16K, tiled: true, leastMajor: hopper},
}

// layouts names an operation's kernel in each layout.
var layouts = map[machine.Op]struct{ strided, t32K, t8K, wide kernels.Name }{
	machine.Copy:  {strided: kernels.CopyStrided, t32K: kernels.Copy32K, t8K: kernels.Copy8K, wide: kernels.CopyWide},
	machine.Read:  {strided: kernels.ReadStrided, t32K: kernels.Read32K, t8K: kernels.Read8K, wide: kernels.ReadWide},
	machine.Write: {strided: kernels.WriteStrided, t32K: kernels.Write32K, t8K: kernels.Write8K, wide: kernels.WriteWide},
}

func strided(op machine.Op, _ device) kernels.Shape   { return kernels.Strided(layouts[op].strided) }
func tiles32K(op machine.Op, _ device) kernels.Shape  { return kernels.Tiles32K(layouts[op].t32K) }
func tiles8K(op machine.Op, _ device) kernels.Shape   { return kernels.Tiles8K(layouts[op].t8K) }
func tilesWide(op machine.Op, _ device) kernels.Shape { return kernels.Tiles32K(layouts[op].wide) }
func bulk4x8K(machine.Op, device) kernels.Shape       { return kernels.Bulk4(8 << 10) }
func bulk1x16K(machine.Op, device) kernels.Shape      { return kernels.Bulk1(16 << 10) }
func bulk1x32K(machine.Op, device) kernels.Shape      { return kernels.Bulk1(32 << 10) }
func bulkFull(_ machine.Op, d device) kernels.Shape {
	return kernels.LargestBulk4(d.SharedBytesPerBlock)
}

func (g *gpu) CannotRun(k machine.Kernel) string {
	v, ok := variants[k]
	switch {
	case !ok:
		return fmt.Sprintf("there is no kernel %q", k)
	case g.noKernels != "":
		return g.noKernels
	case g.Major < v.leastMajor:
		return fmt.Sprintf("kernel %s needs compute capability %d.0", k, v.leastMajor)
	case v.nvlinkHint && g.noNVLinkHint != "":
		return fmt.Sprintf("kernel %s %s", k, g.noNVLinkHint)
	}
	return ""
}

// probeNVLinkHint sets noNVLinkHint. It tries a launch that writes nothing,
// because a refusal in the middle of a measurement would look like a failing GPU.
func (g *gpu) probeNVLinkHint() error {
	if g.module == nil || g.Major < blackwell || g.m.driver.version < cuda13 {
		g.noNVLinkHint = "needs compute capability 10.0 and a driver for CUDA 13"
		return nil
	}
	nothing := kernels.Args{Slots: 1, Count: 1}
	launch := kernels.Tiles32K(kernels.Write32K).Tiled(nothing)
	launch.NVLinkCentric = true
	err := g.utility.launch(launch, nothing)
	if errors.Is(err, cuda.ErrInvalidValue) || errors.Is(err, cuda.ErrNotSupported) {
		g.noNVLinkHint = fmt.Sprintf("needs NVLink-centric scheduling, which the driver refuses here (%v)", err)
		return nil
	}
	if err != nil {
		return err
	}
	return g.utility.drain()
}

// launchFor returns the launch of the variant that a copy, a read or a write asks for.
func (g *gpu) launchFor(w machine.Work, args kernels.Args) (kernels.Launch, error) {
	local := g.owns(w.Src) && g.owns(w.Dst)
	name, err := kernelOf(w, local)
	if err != nil {
		return kernels.Launch{}, err
	}
	reason := g.CannotRun(name)
	if reason != "" {
		return kernels.Launch{}, fmt.Errorf("%w: %s", machine.ErrUnsupported, reason)
	}
	v := variants[name]
	shape := v.shape(w.Op, g.device)
	// A tiled grid runs neighbouring copies at once. That hides nothing only
	// when one copy fills the GPU, and crowds out nothing only when it is alone.
	if v.tiled && local && w.Shares <= 1 && w.Size >= g.L2Bytes {
		return shape.Tiled(args), nil
	}
	launch, err := g.resident(shape, args, w.Shares)
	launch.NVLinkCentric = v.nvlinkHint
	return launch, err
}

// kernelOf returns the work's variant, or the default. A variant gives the right bytes on any path, so
// it is refused only if it is for another engine or operation.
func kernelOf(w machine.Work, local bool) (machine.Kernel, error) {
	preferred := machine.Candidates(w.Op, w.Engine, local)
	others := machine.Candidates(w.Op, w.Engine, !local)
	switch {
	case len(preferred) == 0:
		return "", fmt.Errorf("engine %s cannot %s", w.Engine, w.Op)
	case w.Kernel == "":
		return preferred[0], nil
	case slices.Contains(preferred, w.Kernel), slices.Contains(others, w.Kernel):
		return w.Kernel, nil
	}
	return "", fmt.Errorf("kernel %q cannot %s with engine %s", w.Kernel, w.Op, w.Engine)
}

// owns reports whether a region is absent or in the GPU's own memory.
func (g *gpu) owns(r machine.Region) bool {
	m, onDevice := r.Memory.(*deviceMemory)
	return r.Memory == nil || onDevice && m.g == g && !m.foreign
}
