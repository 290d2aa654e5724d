package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// The two ends of a transfer are on different ranks, which share nothing but collectives. So the sender's token tells
// the receiver where its buffer is and what it holds. The receiver announces each burst in the piggyback of the start
// barrier. The root counts the bursts on each link, and the receiver then works out when the data arrives.

// networkState is a rank's knowledge of the network.
type networkState struct {
	// loads holds those of this node's posted bursts, by the burst's ends.
	loads map[messageBurst]linkLoads
	// counters holds those of this node's NICs, by index.
	counters   map[int]machine.NICCounters
	ncclLoaded bool
	// kept holds the names of the connections that have outlived their messengers.
	kept map[string]bool
}

func newNetworkState() networkState {
	return networkState{
		loads:    map[messageBurst]linkLoads{},
		counters: map[int]machine.NICCounters{},
		kept:     map[string]bool{},
	}
}

type messageBurst struct {
	out, in port
	bytes   int64
}

func (b messageBurst) encode() []int64 {
	return []int64{int64(b.out.node), int64(b.out.nic), int64(b.in.node), int64(b.in.nic), b.bytes}
}

func decodeMessageBurst(args []int64) messageBurst {
	return messageBurst{
		out:   port{node: int(args[0]), nic: int(args[1])},
		in:    port{node: int(args[2]), nic: int(args[3])},
		bytes: args[4],
	}
}

// addTraffic counts a burst on this node's NICs.
func (m *Machine) addTraffic(b messageBurst) {
	for _, p := range []port{b.out, b.in} {
		if p.node != m.node {
			continue
		}
		counters := m.network.counters[p.nic]
		onWire := int64(float64(b.bytes) / railEfficiency)
		if p == b.out {
			counters.Sent += onWire
		} else {
			counters.Received += onWire
		}
		if m.nicHas(faultNICErrors, p) {
			counters.Errors += 1 + b.bytes>>24
		}
		m.network.counters[p.nic] = counters
	}
}

// A messenger implements machine.Messenger.
type messenger struct {
	*Machine
	engine report.Engine
	ends   []messageEnd
	posted [][]machine.Walk
}

type messageEnd struct {
	machine.End
	memory *memory
	// The rest is set for a receiver. sent is what the sender's buffer holds.
	src     location
	out, in port
	sent    content
}

// NewMessenger implements machine.Network.
func (m *Machine) NewMessenger(engine report.Engine) (machine.Messenger, error) {
	if engine == report.EngineNCCL && m.has(faultNoNCCL, m.here()) {
		return nil, fmt.Errorf("%w: libnccl.so.2: cannot open shared object file", machine.ErrNoNCCL)
	}
	if engine == report.EngineNCCL && !m.network.ncclLoaded {
		m.network.ncclLoaded = true
		m.spend(ncclLoadCost)
	}
	m.liveObjects++
	return &messenger{Machine: m, engine: engine}, nil
}

func (p *messenger) memoryOf(end machine.End) (*memory, error) {
	mem := end.Buffer.Memory.(*memory)
	if mem.at.isGPU() != (p.engine == report.EngineNCCL) {
		return nil, fmt.Errorf("%s cannot send that kind of memory", p.engine)
	}
	return mem, mem.checkRange(end.Buffer.Offset, end.Walk.Extent())
}

func (p *messenger) Invite(end machine.End) (string, error) {
	mem, err := p.memoryOf(end)
	if err != nil {
		return "", err
	}
	numbers := []int64{int64(mem.at.node), int64(mem.at.gpu), int64(mem.at.numa)}
	start := end.Buffer.Offset
	for _, e := range mem.content.read(start, start+end.Walk.Extent()) {
		numbers = append(numbers, e.moved(-start).encode()...)
	}
	token, err := json.Marshal(numbers)
	return string(token), err
}

func (p *messenger) Connect(ends []machine.End, _ time.Duration) []error {
	errs := make([]error, len(ends))
	p.ends = make([]messageEnd, len(ends))
	onGPU := map[machine.GPU]int{}
	mostOnGPU := 0
	for i, end := range ends {
		p.ends[i], errs[i] = p.connect(end)
		if !end.Resume {
			onGPU[end.GPU]++
		}
		mostOnGPU = max(mostOnGPU, onGPU[end.GPU])
	}
	if p.engine == report.EngineNCCL {
		p.spend(float64(mostOnGPU) * ncclCommunicatorCost)
	}
	return errs
}

func (p *messenger) connect(end machine.End) (messageEnd, error) {
	mem, err := p.memoryOf(end)
	e := messageEnd{End: end, memory: mem}
	if end.Resume && !p.network.kept[end.Keep] {
		return e, errors.New("there is no connection to resume")
	}
	p.network.kept[end.Keep] = end.Keep != ""
	if err != nil || end.Sends {
		return e, err
	}
	var numbers []int64
	if err := json.Unmarshal([]byte(end.Token), &numbers); err != nil {
		return e, err
	}
	e.src = decodeLocation(numbers)
	e.sent.extents = decodeExtents(numbers[3:])
	e.out, e.in = p.portsBetween(e.src, mem.at)
	if e.src.node == p.node {
		return e, errors.New("both ends are on one node")
	}
	return e, nil
}

func (p *messenger) Post(parts [][]machine.Walk) {
	p.posted = parts
	clear(p.network.loads)
	for i, e := range p.ends {
		if e.Sends || len(parts[i]) == 0 {
			continue
		}
		b := messageBurst{out: e.out, in: e.in}
		for _, part := range parts[i] {
			b.bytes += int64(part.Count) * part.Size
		}
		p.record(eventMessages, objectID{rank: int64(p.rank)}, b.encode()...)
	}
}

func (p *messenger) Run(deadline time.Duration) []machine.Outcome {
	outcomes := make([]machine.Outcome, len(p.ends))
	end := p.now
	for i, e := range p.ends {
		if e.Sends || len(p.posted[i]) == 0 {
			continue
		}
		arrivals := p.arrivals(e, p.posted[i])
		last := arrivals[len(arrivals)-1]
		end = max(end, min(last, deadline.Seconds()))
		if last > deadline.Seconds() {
			outcomes[i].Err = machine.ErrTimeout
			delete(p.network.kept, e.Keep)
			continue
		}
		var marks []time.Duration
		for _, seconds := range arrivals {
			marks = append(marks, time.Duration(math.Round(seconds*1e9)))
		}
		outcomes[i] = machine.Consecutive(marks)
		p.deliver(e, p.posted[i])
	}
	p.advance(end, nil)
	return outcomes
}

// arrivals returns the present time, and then that at which each part has arrived.
func (p *messenger) arrivals(e messageEnd, parts []machine.Walk) []float64 {
	latency := railLatency
	if e.in.nic == p.model.ethernetNIC() {
		latency = ethernetLatency
	}
	gap := mpiMessageGap
	if e.Op == machine.RoundTrip {
		gap = 2 * latency
	} else if p.engine == report.EngineNCCL {
		gap = ncclMessageGap
	}
	perCopy := float64(e.Walk.Size)/(p.rateOf(e)*1e9) + gap
	times := []float64{p.now}
	at := p.now + latency
	for _, part := range parts {
		// No noise makes a link faster than its wire.
		at += float64(part.Count) * perCopy * max(railEfficiency, p.jitter(p.here()))
		times = append(times, at)
	}
	return times
}

// rateOf returns a receiver's GB/s. A NIC is shared equally by the bursts that cross it, for as long as any lasts.
func (p *messenger) rateOf(e messageEnd) float64 {
	if p.nicHas(faultNICDead, e.out) {
		return 0
	}
	loads := p.loadsOf(messageBurst{out: e.out, in: e.in})
	sharingOut, sharingIn, onRail := loads[outOfNIC], loads[intoNIC], loads[railSwitches]
	rate := min(p.portRate(e.out)/sharingOut, p.portRate(e.in)/sharingIn, p.memoryRate(e.src), p.memoryRate(e.memory.at))
	if f, ok := p.fault(faultCongested, p.here()); ok {
		// The switches always have room for one transfer.
		capacity := max(1, f.amount*float64(p.Nodes)) * p.dataRate(e.in.nic)
		rate = min(rate, capacity/onRail)
	}
	return rate
}

func (p *messenger) deliver(e messageEnd, parts []machine.Walk) {
	for _, part := range parts {
		for _, r := range walkRanges(part) {
			for _, sent := range e.sent.read(r.from, r.to) {
				e.memory.write(sent.moved(e.Buffer.Offset))
			}
		}
	}
	if p.nicHas(faultNICCorrupt, e.out) {
		last := parts[len(parts)-1]
		at := last.Offset(last.Count-1) + max(0, last.Size-3)
		wrong := e.sent.read(at, at+1)[0].moved(e.Buffer.Offset)
		wrong.pattern = wrong.pattern.Inverse()
		e.memory.write(wrong)
	}
}

func (p *messenger) Close() error {
	p.liveObjects--
	return nil
}
