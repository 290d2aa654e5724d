package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"gpubw/bench/internal/cluster"
)

// A greeting is a rank's first message. Ranks of any two versions must be able
// to read each other's, so its fields keep their names and types.
type greeting struct {
	Version  string
	Options  map[string]json.RawMessage
	Invalid  string
	ID       string
	Hostname string
}

type welcome struct {
	Refusal *Refusal
	Seed    uint64
	// Nodes holds the nodes of some ranks: of those that share the receiver's, and of rank 0. Rank 0 gets all.
	Nodes map[int]string
	// ranksOn lists each node's ranks.
	ranksOn map[string][]int
}

// ShareOf implements cluster.Divided.
func (w welcome) ShareOf(rank int) welcome {
	if rank == 0 {
		return w
	}
	share := welcome{Refusal: w.Refusal, Seed: w.Seed, Nodes: map[int]string{0: w.Nodes[0]}}
	for _, neighbour := range w.ranksOn[w.Nodes[rank]] {
		share.Nodes[neighbour] = w.Nodes[rank]
	}
	return share
}

// hello checks that all ranks are to do the same, and finds those that share a node.
func (s *session) hello() error {
	mine := greeting{Version: s.Version()}
	options, _ := json.Marshal(s.Report.Options)
	_ = json.Unmarshal(options, &mine.Options)
	if s.Invalid != nil {
		mine.Invalid = s.Invalid.Error()
	} else {
		inventory := s.machine.Inventory()
		mine.ID = inventory.ID
		mine.Hostname = inventory.Node.Hostname
	}
	w, err := cluster.Agree(s.world, "hello", mine, func(all []greeting) welcome {
		nodes, ranksOn := nodeNames(all)
		return welcome{Refusal: cmp.Or(s.Invalid, disagreement(all)), Seed: s.Settings.Seed, Nodes: nodes, ranksOn: ranksOn}
	})
	if err := oneError(w.Refusal, err); err != nil {
		return err
	}
	s.nodeNames = w.Nodes
	s.Settings.Seed = w.Seed
	s.nodeGroup = s.comm.Split(w.Nodes)
	return nil
}

// disagreement refuses a job whose ranks are not to do the same as rank 0.
func disagreement(all []greeting) *Refusal {
	first := all[0]
	for rank, g := range all {
		who := "rank " + strconv.Itoa(rank)
		if g.Hostname != "" {
			who += " on " + g.Hostname
		}
		if g.Version != first.Version {
			return &Refusal{Reason: cluster.VersionsDiffer(who, g.Version, first.Version)}
		}
		if g.Invalid != "" {
			return refusef("%s: %s", who, g.Invalid)
		}
		either := union([]map[string]json.RawMessage{first.Options, g.Options})
		for _, key := range slices.Sorted(maps.Keys(either)) {
			if !bytes.Equal(g.Options[key], first.Options[key]) {
				return refusef("%s has the option %s %s, and rank 0 has it %s: give all ranks the same options",
					who, key, setTo(g.Options[key]), setTo(first.Options[key]))
			}
		}
	}
	return nil
}

func setTo(value json.RawMessage) string {
	if value == nil {
		return "unset"
	}
	return "set to " + string(value)
}

// nodeNames returns each rank's node, and each node's ranks. Nodes that share a hostname are told apart by a number.
func nodeNames(all []greeting) (names map[int]string, ranksOn map[string][]int) {
	names = map[int]string{}
	ranksOn = map[string][]int{}
	byID := map[string]string{}
	// A place uses "*" for all nodes.
	taken := map[string]bool{"": true, "*": true}
	for rank, g := range all {
		if _, known := byID[g.ID]; !known {
			name := g.Hostname
			for n := 2; taken[name]; n++ {
				name = g.Hostname + "#" + strconv.Itoa(n)
			}
			byID[g.ID] = name
			taken[name] = true
		}
		names[rank] = byID[g.ID]
		ranksOn[names[rank]] = append(ranksOn[names[rank]], rank)
	}
	return names, ranksOn
}
