package cluster

import (
	"bytes"
	"encoding/binary"
	"time"
)

// magic starts every frame.
const magic = "gpubw"

type frameKind int

const (
	// kindData carries a member's message or the root's answer.
	kindData frameKind = iota
	kindHeartbeat
	// kindLost ends the job. Its step holds the lost rank, and its name what that rank did.
	kindLost
	// kindWaiting shows rank 0 that a rank which waits for it can reach it.
	kindWaiting
)

// A frame is what one rank sends to another. Its encoding must never change, or ranks of different versions could not
// even tell each other that they differ. After the magic come its numbers as uvarints, then its byte strings, each
// after its length.
type frame struct {
	kind        frameKind
	from        int
	group, step uint32
	// stop is true if the sender knows of an interrupt.
	stop bool
	// sent is the time on the sender's clock.
	sent time.Duration
	// name is that of the step.
	name    string
	payload []byte
	// piggyback is left out if it is empty.
	piggyback []byte
}

func (f frame) encode() []byte {
	const headerRoom = 64
	var stop uint64
	if f.stop {
		stop = 1
	}
	b := make([]byte, 0, headerRoom+len(f.name)+len(f.payload)+len(f.piggyback))
	b = append(b, magic...)
	for _, n := range []uint64{uint64(f.kind), uint64(f.from), uint64(f.group), uint64(f.step), stop, uint64(f.sent)} {
		b = binary.AppendUvarint(b, n)
	}
	b = appendBytes(b, []byte(f.name))
	b = appendBytes(b, f.payload)
	if len(f.piggyback) > 0 {
		b = appendBytes(b, f.piggyback)
	}
	return b
}

func appendBytes(b, data []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(data)))
	return append(b, data...)
}

// decodeFrame reports whether the bytes are a frame. The frame points into them.
func decodeFrame(encoded []byte) (frame, bool) {
	rest, ok := bytes.CutPrefix(encoded, []byte(magic))
	if !ok {
		return frame{}, false
	}
	r := frameReader{rest: rest}
	var f frame
	f.kind = frameKind(r.readNumber())
	f.from = int(r.readNumber())
	f.group = uint32(r.readNumber())
	f.step = uint32(r.readNumber())
	f.stop = r.readNumber() != 0
	f.sent = time.Duration(r.readNumber())
	f.name = string(r.readBytes())
	f.payload = r.readBytes()
	if len(r.rest) > 0 {
		f.piggyback = r.readBytes()
	}
	if r.failed {
		return frame{}, false
	}
	return f, true
}

// A frameReader reads the fields of a frame, and remembers whether any was malformed.
type frameReader struct {
	rest   []byte
	failed bool
}

func (r *frameReader) readNumber() uint64 {
	n, length := binary.Uvarint(r.rest)
	if length <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[length:]
	return n
}

func (r *frameReader) readBytes() []byte {
	length := r.readNumber()
	if length > uint64(len(r.rest)) {
		r.failed = true
		return nil
	}
	data := r.rest[:length]
	r.rest = r.rest[length:]
	return data
}
