package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"
)

// Nothing is the message of a rank that has nothing to say.
type Nothing struct{}

// Barrier returns when all the members have called it.
func Barrier(g *Group, name string) error {
	_, err := Agree(g, name, Nothing{}, func([]Nothing) Nothing { return Nothing{} })
	return err
}

// A Divided answer has a share for each member. An answer that grows with the group must be one, or the root's traffic
// grows with the square. ShareOf is called from several goroutines at once.
type Divided[Answer any] interface {
	ShareOf(rank int) Answer
}

// Agree is the one collective. The root calls decide with every member's message, in the order of Ranks, and all get
// its answer. Of a Divided answer each gets only its share, the root too. Messages and answers travel as JSON.
//
// A rank reports a failure of its own in its message. The only error here is a *LostError, which ends the job.
func Agree[Message, Answer any](g *Group, name string, mine Message, decide func([]Message) Answer) (Answer, error) {
	var none Answer
	c := g.comm
	lost := c.Lost()
	if lost != nil {
		return none, lost
	}
	g.step++
	if c.settings.interrupted() {
		c.stopping = true
	}
	switch {
	case len(g.ranks) == 1:
		g.stopping = c.stopping
		return shareOf(decide([]Message{mine}), c.Rank()), nil
	case g.IsRoot():
		return agreeAsRoot(g, name, mine, decide)
	default:
		return agreeAsMember[Message, Answer](g, name, mine)
	}
}

func shareOf[Answer any](answer Answer, rank int) Answer {
	divided, isDivided := any(answer).(Divided[Answer])
	if isDivided {
		return divided.ShareOf(rank)
	}
	return answer
}

func agreeAsRoot[Message, Answer any](
	g *Group, name string, mine Message, decide func([]Message) Answer,
) (Answer, error) {
	var none Answer
	frames, err := g.awaitFrames(name)
	if err != nil {
		return none, err
	}
	messages := make([]Message, len(g.ranks))
	messages[0] = mine
	errs := make([]error, len(frames))
	inParallel(len(frames), func(i int) { errs[i] = json.Unmarshal(frames[i].payload, &messages[1+i]) })
	piggybacks := make([][]byte, len(frames))
	for i, f := range frames {
		if err := g.accept(name, f, errs[i]); err != nil {
			return none, err
		}
		piggybacks[i] = f.piggyback
	}
	relayed := make([][]byte, len(frames))
	if g.comm.settings.Piggyback != nil {
		relayed = g.comm.settings.Piggyback.Relay(piggybacks)
	}
	g.stopping = g.comm.stopping
	answer := decide(messages)
	members := g.counterparts()
	payloads := make([][]byte, len(members))
	inParallel(len(members), func(i int) { payloads[i], errs[i] = json.Marshal(shareOf(answer, members[i])) })
	err = cmp.Or(errs...)
	if err != nil {
		return none, g.cannotEncode(name, err)
	}
	for i, rank := range members {
		g.send(name, rank, payloads[i], relayed[i])
	}
	return shareOf(answer, g.ranks[0]), nil
}

// inParallel calls do for each member's index. In a large job all ranks wait while the root reads and writes JSON.
func inParallel(members int, do func(i int)) {
	// Fewer are not worth waking a thread for.
	const perTask = 32
	task := func(first int) {
		for i := first; i < min(first+perTask, members); i++ {
			do(i)
		}
	}
	var others sync.WaitGroup
	for first := perTask; first < members; first += perTask {
		others.Go(func() { task(first) })
	}
	task(0)
	others.Wait()
}

func agreeAsMember[Message, Answer any](g *Group, name string, mine Message) (Answer, error) {
	var none Answer
	payload, err := json.Marshal(mine)
	if err != nil {
		return none, g.cannotEncode(name, err)
	}
	piggyback := g.comm.settings.Piggyback
	var packed []byte
	if piggyback != nil {
		packed = piggyback.Pack()
	}
	g.send(name, g.ranks[0], payload, packed)
	frames, err := g.awaitFrames(name)
	if err != nil {
		return none, err
	}
	reply := frames[0]
	var answer Answer
	if err := g.accept(name, reply, json.Unmarshal(reply.payload, &answer)); err != nil {
		return none, err
	}
	if piggyback != nil {
		piggyback.Unpack(reply.piggyback)
	}
	g.stopping = reply.stop
	g.addClockOffset(g.comm.settings.Now() - reply.sent)
	return answer, nil
}

func (g *Group) cannotEncode(name string, err error) error {
	what := fmt.Sprintf("could not encode its message in step %d (%s): %v", g.step, name, err)
	return g.comm.declareLost(g.comm.Rank(), what)
}

func (g *Group) send(name string, to int, payload, piggyback []byte) {
	c := g.comm
	f := frame{
		kind:      kindData,
		from:      c.Rank(),
		group:     g.id,
		step:      g.step,
		stop:      c.stopping,
		sent:      c.settings.Now(),
		name:      name,
		payload:   payload,
		piggyback: piggyback,
	}
	c.transport.Send([]int{to}, f.encode())
}

// accept checks that a frame belongs to the step of this name and could be decoded, and notes an interrupt.
func (g *Group) accept(name string, f frame, decodeErr error) error {
	c := g.comm
	if f.name != name {
		what := fmt.Sprintf("is out of step: its step %d is %q, but rank %d's is %q", g.step, f.name, c.Rank(), name)
		return c.declareLost(f.from, what)
	}
	if decodeErr != nil {
		what := fmt.Sprintf("sent an unreadable message in step %d (%s): %v", g.step, name, decodeErr)
		return c.declareLost(f.from, what)
	}
	if f.stop {
		c.stopping = true
	}
	return nil
}

// awaitFrames returns the current step's frame from each of this rank's counterparts, in their order.
func (g *Group) awaitFrames(name string) ([]frame, error) {
	c := g.comm
	c.startWaiting(g)
	defer c.stopWaiting()
	start := g.takeSilenceClock()
	ticker := time.NewTicker(c.settings.heartbeatPeriod())
	defer ticker.Stop()

	senders := g.counterparts()
	frames := make([]frame, 0, len(senders))
	for {
		frames = g.takeArrived(frames, senders[len(frames):])
		lost := c.Lost()
		if lost != nil {
			return nil, lost
		}
		if len(frames) == len(senders) {
			return frames, nil
		}
		select {
		case <-c.wake:
		case <-ticker.C:
			if err := g.checkSilence(senders[len(frames):], name, start); err != nil {
				return nil, err
			}
		}
	}
}

// takeArrived moves the current step's frames from the inbox to a list, up to the first sender whose frame is missing.
func (g *Group) takeArrived(frames []frame, senders []int) []frame {
	c := g.comm
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rank := range senders {
		id := g.messageFrom(rank)
		f, ok := c.inbox[id]
		if !ok {
			break
		}
		delete(c.inbox, id)
		frames = append(frames, f)
	}
	return frames
}
