// Package cluster lets the ranks of a job agree, step by step, without ever hanging.
//
// A rank is one process of a job, or one goroutine of a simulated job. Its Comm sends frames to the other ranks
// over a Transport. A Group is some ranks that make the same collective calls: the world, or the ranks of one node. The
// first rank of a group is its root. Each collective is one step of the group, with a number and a name.
//
// There is one collective, Agree. Every member sends a message to the root, which decides and answers each.
// It is built on point-to-point messages because an MPI collective cannot say which rank is missing.
//
// A rank that is working sends heartbeats, so a long step is not taken for a stall. A rank is lost when it has been
// silent for the timeout, is in another step than its group, or is seen by the transport to have died. Every rank is
// then told, and all further collectives fail with a LostError.
package cluster

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Transport carries frames between ranks.
type Transport interface {
	Rank() int
	Size() int
	// Send never blocks. Neither side may change the frame afterwards.
	Send(to []int, frame []byte)
	// Listen has every frame for this rank passed to deliver. It is called once.
	Listen(deliver func(frame []byte))
}

// A Job is the Transport of a process that a launcher started. It ends with one call of Finalize or Abort.
type Job interface {
	Transport
	// Finalize sends what is left, within a timeout.
	Finalize(timeout time.Duration)
	// Abort ends a job that has lost a rank, with an exit code for the others. It may end this process.
	Abort(code int)
	// AwaitAbort waits up to a limit for the Abort of the rank that reports a loss. It returns its exit code, or zero.
	AwaitAbort(lost *LostError, limit time.Duration) int
}

// A Piggyback is state that travels with every collective, from each member of the group to those that it concerns.
// This is how a simulated rank learns what the others have done to clocks, links and memory.
type Piggyback interface {
	// Pack returns what a member has to tell.
	Pack() []byte
	// Relay is the root's part. It takes what each of the other members has packed, and returns what each must be told.
	Relay(packed [][]byte) [][]byte
	// Unpack takes what a member is told.
	Unpack(relayed []byte)
}

// Settings are what one run tells a Comm.
type Settings struct {
	// Timeout is how long a rank may be silent.
	Timeout time.Duration
	// Interrupt, once closed, asks the whole job to stop.
	Interrupt <-chan struct{}
	// Now is the clock that Group.OnRootClock translates from.
	Now func() time.Duration
	// Piggyback may be nil.
	Piggyback Piggyback
}

func (s Settings) interrupted() bool {
	select {
	case <-s.Interrupt:
		return true
	default:
		return false
	}
}

// A Comm is one rank's end of a job. Only one goroutine may call its methods.
type Comm struct {
	transport Transport
	world     *Group
	// stopping is true once any rank is known to have been interrupted.
	stopping bool
	// wake tells a waiting collective that a frame has arrived.
	wake   chan struct{}
	closed chan struct{}

	// mu guards the rest, which the heartbeats and the transport's deliveries also use.
	mu       sync.Mutex
	settings Settings
	// hosts is what Split was given.
	hosts map[int]string
	// groups holds the world, and the groups of the node and of the rack once they are made.
	groups      []*Group
	lastGroupID uint32
	// inbox holds the data frames that no collective has taken yet.
	inbox     map[messageID]frame
	lastHeard map[member]time.Time
	lost      *LostError
	// waitingIn is the group whose collective this rank is in. It is nil while the rank works.
	waitingIn *Group
	// workingSince is when the rank last left a collective.
	workingSince time.Time
	// waitingSince is when it last entered one.
	waitingSince time.Time
	// lastSign holds when any frame last came from each rank, also one that only says that it is waiting.
	lastSign map[int]time.Time
	// fellSilent holds the ranks that have been heard again after an outage.
	fellSilent []int
}

// A member is a rank within one group.
type member struct {
	group uint32
	rank  int
}

// A messageID names what a member sends in one step.
type messageID struct {
	from member
	step uint32
}

// New joins a job, and starts this rank's heartbeats.
func New(t Transport, s Settings) *Comm {
	c := &Comm{
		transport:    t,
		settings:     s,
		wake:         make(chan struct{}, 1),
		closed:       make(chan struct{}),
		inbox:        map[messageID]frame{},
		lastHeard:    map[member]time.Time{},
		lastSign:     map[int]time.Time{},
		workingSince: time.Now(),
	}
	ranks := make([]int, t.Size())
	for i := range ranks {
		ranks[i] = i
	}
	c.world = &Group{comm: c, ranks: ranks}
	c.groups = []*Group{c.world}
	if t.Size() > 1 {
		t.Listen(c.deliver)
		go c.runHeartbeats()
	}
	return c
}

// Close ends the heartbeats.
func (c *Comm) Close() { close(c.closed) }

// Rank returns this rank's number.
func (c *Comm) Rank() int { return c.transport.Rank() }

// World returns the group of all ranks.
func (c *Comm) World() *Group { return c.world }

// Configure replaces the settings for a new run, and forgets an earlier run's interrupt.
func (c *Comm) Configure(s Settings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = s
	c.stopping = false
}

// Split returns the group of the ranks on this one's node. It takes the nodes of those ranks and of rank 0, and on rank
// 0 those of all. It starts a run, and forgets the groups of earlier ones.
func (c *Comm) Split(hosts map[int]string) *Group {
	c.mu.Lock()
	c.hosts = hosts
	c.groups = []*Group{c.world}
	c.mu.Unlock()
	isElsewhere := func(rank int) bool { return hosts[rank] != hosts[c.Rank()] }
	return c.Subgroup(slices.DeleteFunc(slices.Sorted(maps.Keys(hosts)), isElsewhere))
}

// Subgroup returns the group of some ranks, this one among them. All the job's ranks must make their groups in the same
// order.
func (c *Comm) Subgroup(ranks []int) *Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastGroupID++
	g := &Group{comm: c, id: c.lastGroupID, ranks: ranks}
	c.groups = append(c.groups, g)
	return g
}

// VersionsDiffer words the refusal of a rank that runs another version than rank 0.
func VersionsDiffer(who, its, rankZeros string) string {
	return fmt.Sprintf("%s runs gpubw %s, and rank 0 runs %s: install one version on all nodes", who, its, rankZeros)
}

// A LostError means that the job cannot go on.
type LostError struct {
	// Rank is the one that fell silent or out of step, and Host its node, if known.
	Rank int
	Host string
	// What says what it did, and in which step.
	What string
}

func (e *LostError) Error() string {
	if e.Host == "" {
		return fmt.Sprintf("rank %d %s", e.Rank, e.What)
	}
	return fmt.Sprintf("rank %d on %s %s", e.Rank, e.Host, e.What)
}

// Lost returns what broke the job, or nil.
func (c *Comm) Lost() *LostError {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lost
}

// declareLost records a loss and passes it on: to rank 0, and from there to all. Only the job's first loss counts, and
// that is the one returned.
func (c *Comm) declareLost(rank int, what string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost != nil {
		return c.lost
	}
	c.lost = &LostError{Rank: rank, Host: c.hosts[rank], What: what}
	c.transport.Send(c.world.counterparts(), LossNotice(c.Rank(), rank, what))
	return c.lost
}

// LossNotice returns the frame in which one rank says that another is lost, and what that one did. A Transport that
// sees a rank die delivers one to its own listener.
func LossNotice(from, lost int, what string) []byte {
	return frame{kind: kindLost, from: from, step: uint32(lost), name: what}.encode()
}

// deliver takes a frame from the transport.
func (c *Comm) deliver(encoded []byte) {
	f, ok := decodeFrame(encoded)
	if !ok {
		return // Another program sent it. That rank will be reported as silent.
	}
	if f.kind == kindLost {
		_ = c.declareLost(int(f.step), f.name)
	} else {
		c.store(f)
	}
	if f.kind != kindHeartbeat && f.kind != kindWaiting {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// store notes that a frame's sender is alive, and keeps a data frame for its collective.
func (c *Comm) store(f frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteSign(f.from)
	if f.kind == kindWaiting {
		return
	}
	from := member{group: f.group, rank: f.from}
	c.lastHeard[from] = time.Now()
	if f.kind == kindData {
		c.inbox[messageID{from: from, step: f.step}] = f
	}
}
