package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	minHeartbeatPeriod = time.Millisecond
	maxHeartbeatPeriod = 200 * time.Millisecond
	// timeoutAfterInterrupt is short because launchers kill a job one second after they ask it to stop.
	timeoutAfterInterrupt = 3 * maxHeartbeatPeriod
)

func (s Settings) heartbeatPeriod() time.Duration {
	return max(minHeartbeatPeriod, min(maxHeartbeatPeriod, s.Timeout/5))
}

// longestWork is how long a rank sends heartbeats without coming to a collective. After that it falls silent, so that
// a rank which is alive but stuck is found too. Driver calls have shorter deadlines of their own.
func (s Settings) longestWork() time.Duration { return max(10*time.Minute, 10*s.Timeout) }

func (c *Comm) startWaiting(g *Group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waitingIn = g
	c.waitingSince = time.Now()
}

func (c *Comm) stopWaiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waitingIn = nil
	c.workingSince = time.Now()
}

// runHeartbeats tells the ranks that may be waiting for this one that it is alive, until the Comm is closed.
func (c *Comm) runHeartbeats() {
	for {
		period := c.sendHeartbeats()
		select {
		case <-c.closed:
			return
		case <-time.After(period):
		}
	}
}

// sendHeartbeats sends the heartbeats that are due, and returns the time until the next.
func (c *Comm) sendHeartbeats() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.groups {
		if c.owesHeartbeat(g) {
			heartbeat := frame{kind: kindHeartbeat, from: c.Rank(), group: g.id}
			c.transport.Send(g.counterparts(), heartbeat.encode())
		}
	}
	if c.owesWaitingBeat() {
		c.transport.Send(c.world.counterparts(), frame{kind: kindWaiting, from: c.Rank()}.encode())
	}
	return c.settings.heartbeatPeriod()
}

// owesHeartbeat reports whether this rank should send heartbeats in a group. A rank that is waiting sends them only as
// the root of the group that it waits in, or to the world while it waits in a smaller one. Otherwise ranks that wait
// for each other in a cycle would keep each other alive. The caller holds mu.
func (c *Comm) owesHeartbeat(g *Group) bool {
	switch {
	case c.lost != nil || len(g.ranks) == 1:
		return false
	case c.waitingIn == nil:
		return time.Since(c.workingSince) < c.settings.longestWork()
	case c.waitingIn == g:
		return g.IsRoot()
	default:
		return g == c.world
	}
}

// StartSilenceClock makes silence count from now in the next collective, and not from when this rank gets there.
// It is for work that waits for other ranks, so that a dead link costs one timeout and not two.
func (g *Group) StartSilenceClock() {
	g.silenceFrom = time.Now()
	if !g.IsRoot() {
		// If it is the root's link that is dead, the root should have written its report before a member ends the job.
		g.silenceFrom = g.silenceFrom.Add(2 * time.Second)
	}
}

func (g *Group) takeSilenceClock() time.Time {
	from := g.silenceFrom
	g.silenceFrom = time.Time{}
	if from.IsZero() {
		return time.Now()
	}
	return from
}

// checkSilence declares a rank lost if one of those awaited since start has been silent for too long.
func (g *Group) checkSilence(awaited []int, name string, start time.Time) error {
	settings := g.comm.settings
	timeout := settings.Timeout
	// The last check before the timeout decides, so that the job ends within it.
	threshold := timeout - settings.heartbeatPeriod()
	if settings.interrupted() && timeoutAfterInterrupt < timeout {
		timeout = timeoutAfterInterrupt
		threshold = timeoutAfterInterrupt
	}
	if time.Since(start) < threshold {
		return nil
	}
	silent := g.silentRanks(awaited, threshold)
	if len(silent) == 0 {
		return nil
	}
	if !settings.interrupted() && g.comm.isCutOff(threshold) {
		what := fmt.Sprintf("heard from no other node for %v in step %d (%s)", timeout, g.step, name)
		return g.comm.declareLost(g.comm.Rank(), what)
	}
	what := fmt.Sprintf("was silent for %v in step %d (%s)", timeout, g.step, name)
	if len(silent) > 1 {
		what += fmt.Sprintf("; %d ranks were silent in all", len(silent))
	}
	quiet := g.otherQuietNodes(silent[0], threshold)
	if len(quiet) > 0 {
		what += "; the cause may instead be on " + strings.Join(quiet, ", ") + ", which fell silent too"
	}
	return g.comm.declareLost(silent[0], what)
}

// silentRanks lists the ranks whose message has not come, and that have sent nothing for at least threshold.
func (g *Group) silentRanks(awaited []int, threshold time.Duration) []int {
	c := g.comm
	c.mu.Lock()
	defer c.mu.Unlock()
	var silent []int
	for _, rank := range awaited {
		id := g.messageFrom(rank)
		_, arrived := c.inbox[id]
		if !arrived && time.Since(c.lastHeard[id.from]) >= threshold {
			silent = append(silent, rank)
		}
	}
	return silent
}

// isCutOff reports whether the job has several other nodes, and all are silent or have lately been. It is then
// rank 0's own link that is dead, or was: TCP can be slow to take a connection up again.
func (c *Comm) isCutOff(threshold time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Rank() != 0 || c.hosts == nil {
		return false
	}
	others := map[string]bool{}
	for _, rank := range c.world.counterparts() {
		if c.hosts[rank] == c.hosts[0] {
			continue
		}
		if time.Since(c.lastSign[rank]) < threshold/2 && !slices.Contains(c.fellSilent, rank) {
			return false
		}
		others[c.hosts[rank]] = true
	}
	return len(others) > 1
}

// owesWaitingBeat reports whether this rank has waited so long for rank 0 that it should show that rank 0 can still be
// reached. That keeps no rank from being lost. The caller holds mu.
func (c *Comm) owesWaitingBeat() bool {
	onOtherNode := c.hosts != nil && c.hosts[c.Rank()] != c.hosts[0]
	waitedLong := time.Since(c.waitingSince) > c.settings.heartbeatPeriod()
	return onOtherNode && c.lost == nil && c.waitingIn == c.world && waitedLong
}

// otherQuietNodes lists the nodes, but for a rank's own, on which a rank has given rank 0 no sign of life for
// threshold.
// The death of one rank can take its partner with it, and then rank 0 cannot tell which was first.
func (g *Group) otherQuietNodes(rank int, threshold time.Duration) []string {
	c := g.comm
	c.mu.Lock()
	defer c.mu.Unlock()
	if g != c.world || !g.IsRoot() || c.hosts == nil {
		return nil
	}
	var nodes []string
	for _, other := range g.counterparts() {
		node := c.hosts[other]
		isNew := node != c.hosts[rank] && node != c.hosts[0] && !slices.Contains(nodes, node)
		if isNew && time.Since(c.lastSign[other]) >= threshold {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
