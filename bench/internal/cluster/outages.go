package cluster

import (
	"maps"
	"slices"
	"time"
)

// leastOutage is the time of many heartbeats, so that a rank which is only busy does not count.
const leastOutage = 5 * time.Second

// noteSign notes that a frame has come from a rank. The caller holds mu.
func (c *Comm) noteSign(rank int) {
	last, wasHeard := c.lastSign[rank]
	if wasHeard && time.Since(last) >= leastOutage && !slices.Contains(c.fellSilent, rank) {
		c.fellSilent = append(c.fellSilent, rank)
	}
	c.lastSign[rank] = time.Now()
}

// TakeSilentNode returns the one node that has had an outage since the last call, or else "". If all of several other
// nodes fell silent, that is rank 0's own. Only rank 0 can tell.
func (c *Comm) TakeSilentNode() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	silent := map[string]bool{}
	for _, rank := range c.fellSilent {
		silent[c.hosts[rank]] = true
	}
	c.fellSilent = nil
	delete(silent, c.hosts[0])
	nodes := len(slices.Compact(slices.Sorted(maps.Values(c.hosts))))
	switch {
	case nodes < 3:
		return ""
	case len(silent) == nodes-1:
		return c.hosts[0]
	case len(silent) == 1:
		return slices.Collect(maps.Keys(silent))[0]
	}
	return ""
}
