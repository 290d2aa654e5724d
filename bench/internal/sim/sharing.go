package sim

import (
	"fmt"
	"slices"

	"gpubw/bench/internal/machine"
)

// An objectID names an allocation or a multicast object among all ranks. The zero value names nothing.
type objectID struct {
	// rank is the one that made the object. It numbers its objects from 1.
	rank, serial int64
}

func (id objectID) isSet() bool { return id != objectID{} }

// An export is what a handle names.
type export struct {
	id objectID
	at location
	// members counts the GPUs that must join a multicast object.
	members int
}

const tokenFormat = "%d.%d on %d/%d for %d"

func (e export) handle(bytes int64, fabric bool) machine.Handle {
	token := fmt.Sprintf(tokenFormat, e.id.rank, e.id.serial, e.at.node, e.at.gpu, e.members)
	return machine.Handle{Token: token, Bytes: bytes, Fabric: fabric}
}

func parseHandle(h machine.Handle) (export, error) {
	e := export{at: location{numa: none}}
	_, err := fmt.Sscanf(h.Token, tokenFormat, &e.id.rank, &e.id.serial, &e.at.node, &e.at.gpu, &e.members)
	return e, err
}

// sharing is a rank's record of the objects that ranks share.
type sharing struct {
	lastSerial int64
	// exported lists the allocations of this rank that others may map.
	exported []*memory
	// remoteContent holds the content of what other ranks have exported, as of the last collective.
	remoteContent map[objectID]*content
	// multicasts holds the multicast objects that this rank has made or imported.
	multicasts map[objectID]*multicast
	// members lists the GPUs that have joined each multicast object.
	members map[objectID][]location
	// unsent holds the encoded events for the next collective.
	unsent []byte
}

func newSharing() sharing {
	return sharing{
		remoteContent: map[objectID]*content{},
		multicasts:    map[objectID]*multicast{},
		members:       map[objectID][]location{},
	}
}

func (m *Machine) newObjectID() objectID {
	m.sharing.lastSerial++
	return objectID{rank: int64(m.rank), serial: m.sharing.lastSerial}
}

// addExport makes an allocation known to the other ranks, from the next collective on.
func (m *Machine) addExport(mem *memory) {
	mem.id = m.newObjectID()
	mem.dirty = true
	m.sharing.exported = append(m.sharing.exported, mem)
}

// removeExport tells the other ranks that an allocation is gone, if they know of it.
func (m *Machine) removeExport(mem *memory) {
	i := slices.Index(m.sharing.exported, mem)
	if i < 0 {
		return
	}
	m.sharing.exported = slices.Delete(m.sharing.exported, i, i+1)
	m.record(eventFreed, mem.id)
}

// findExport returns the allocation with an id, if it is this rank's.
func (s *sharing) findExport(id objectID) (*memory, bool) {
	for _, mem := range s.exported {
		if mem.id == id {
			return mem, true
		}
	}
	return nil, false
}

// setRemoteContent replaces what another rank's allocation holds. It does so in place, because mappings point to it.
func (s *sharing) setRemoteContent(id objectID, extents []extent) {
	if s.remoteContent[id] == nil {
		s.remoteContent[id] = &content{}
	}
	s.remoteContent[id].extents = extents
}

// applyRemoteWrite stores what another rank wrote through a mapping, if the memory is this rank's.
func (s *sharing) applyRemoteWrite(id objectID, e extent) {
	if mc, ok := s.multicasts[id]; ok {
		mc.write(e)
	} else if mem, ok := s.findExport(id); ok {
		mem.content.write(e)
	}
}
