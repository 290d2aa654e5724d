package measure

import (
	"errors"
	"slices"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// A memoryKind is what must be the same for one block to serve in place of another.
type memoryKind struct {
	// device is nil for host memory.
	device *device
	fabric bool

	numa         int
	pinned, huge bool
}

// A block is one allocation. An attempt's buffers are cut from the start of it.
type block struct {
	memoryKind
	memory      machine.Memory
	bytes, used int64
	// landed is where host memory is.
	landed report.Buffer
	handle *machine.Handle
	// quarantined is true when abandoned work may still write to it, or it has left its NUMA node.
	quarantined bool
}

// A buffer is part of a block.
type buffer struct {
	*block
	offset int64
}

// A pool keeps memory for the length of a run: pinning costs more than copying.
type pool struct {
	machine machine.Machine
	blocks  []*block
	// pinnedBlock is the size of every pinned block, and pinnedLimit the total beyond which idle ones are freed.
	pinnedBlock, pinnedLimit int64

	// keepAll is true once work has been abandoned. A driver then frees nothing, since that would wait for the work, so
	// a block that the pool let go would be lost.
	keepAll bool

	// pinned lists every block that was pinned, and peak is the most bytes of them at one time.
	pinned []report.Buffer
	peak   int64
	// pageable lists the pageable blocks that the report tells of.
	pageable   []report.Buffer
	freeErrors error
}

func (b buffer) region() machine.Region { return machine.Region{Memory: b.memory, Offset: b.offset} }

func (b *block) pageable() bool { return b.device == nil && !b.pinned }

func (b *block) cut(span int64) buffer {
	cut := buffer{block: b, offset: b.used}
	b.used += span
	return cut
}

// export returns the handle by which other ranks can map the block.
func (b *block) export() (*machine.Handle, error) {
	if b.handle == nil {
		h, err := b.memory.Export()
		if err != nil {
			return nil, err
		}
		b.handle = &h
	}
	return b.handle, nil
}

// rewind makes all the buffers available again.
func (p *pool) rewind() {
	for _, b := range p.blocks {
		b.used = 0
	}
}

// withRoom returns a block that has span bytes left, or nil.
func (p *pool) withRoom(kind memoryKind, span int64) *block {
	for _, b := range p.blocks {
		if b.memoryKind == kind && !b.quarantined && b.bytes-b.used >= span {
			return b
		}
	}
	return nil
}

// takeOnGPU returns a buffer of span bytes. If it must allocate, it takes at least blockBytes.
func (p *pool) takeOnGPU(kind memoryKind, span, blockBytes int64) (buffer, error) {
	b := p.withRoom(kind, span)
	if b != nil {
		return b.cut(span), nil
	}
	bytes := max(span, blockBytes)
	memory, err := kind.device.Alloc(bytes, kind.fabric)
	if err != nil {
		return buffer{}, err
	}
	b = &block{memoryKind: kind, memory: memory, bytes: bytes}
	p.blocks = append(p.blocks, b)
	return b.cut(span), nil
}

// takeOnHost returns a buffer of span bytes. If it must pin, it does so through pinnedBy.
func (p *pool) takeOnHost(kind memoryKind, span int64, pinnedBy *device) (buffer, error) {
	b := p.withRoom(kind, span)
	if b != nil {
		return b.cut(span), nil
	}
	request := machine.HostRequest{Bytes: span, NUMA: kind.numa, Huge: kind.huge}
	if kind.pinned {
		request.Bytes = max(span, p.pinnedBlock)
		request.PinnedBy = pinnedBy.GPU
		p.makeRoomToPin(request.Bytes)
	} else {
		p.release(func(old *block) bool { return old.pageable() && old.used == 0 })
	}
	memory, where, err := p.machine.AllocHost(request)
	if errors.Is(err, machine.ErrOutOfMemory) {
		// A plan counts on all of the host's memory, also on what earlier tests have left in the pool.
		p.release(func(old *block) bool { return old.device == nil && old.used == 0 })
		memory, where, err = p.machine.AllocHost(request)
	}
	if err != nil {
		return buffer{}, err
	}
	return p.addHostBlock(kind, request.Bytes, memory, where).cut(span), nil
}

func (p *pool) addHostBlock(kind memoryKind, bytes int64, memory machine.Memory, where report.Buffer) *block {
	b := &block{memoryKind: kind, memory: memory, bytes: bytes, landed: where}
	p.blocks = append(p.blocks, b)
	if kind.pinned {
		p.pinned = append(p.pinned, where)
		p.peak = max(p.peak, p.pinnedBytes())
	}
	return b
}

// makeRoomToPin frees idle pinned blocks until that many more bytes stay within the limit.
func (p *pool) makeRoomToPin(bytes int64) {
	excess := p.pinnedBytes() + bytes - p.pinnedLimit
	surplus := map[*block]bool{}
	for _, b := range p.blocks {
		if excess > 0 && b.pinned && b.used == 0 && !b.quarantined {
			surplus[b] = true
			excess -= b.bytes
		}
	}
	p.release(func(b *block) bool { return surplus[b] })
}

func (p *pool) pinnedBytes() int64 {
	var total int64
	for _, b := range p.blocks {
		if b.pinned {
			total += b.bytes
		}
	}
	return total
}

// release frees the blocks that match, unless the pool must keep them all.
func (p *pool) release(match func(*block) bool) {
	if !p.keepAll {
		p.free(match)
	}
}

// free frees the blocks that match.
func (p *pool) free(match func(*block) bool) {
	for _, b := range p.blocks {
		if match(b) {
			p.keepError(b.device, b.memory.Free())
		}
	}
	p.blocks = slices.DeleteFunc(p.blocks, match)
}

// keepError keeps an error from freeing something of d's, unless d is dead and that is only to be expected.
func (p *pool) keepError(d *device, err error) {
	if err != nil && (d == nil || d.dead == nil) {
		p.freeErrors = errors.Join(p.freeErrors, err)
	}
}
