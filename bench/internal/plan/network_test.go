package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gpubw/bench/report"
)

// networkJob has nodes of two GPUs. Each GPU has a NIC of its own, or else they share the node's.
func networkJob(nodes int, ownNICs bool, r Request) *Scope {
	var list []*Node
	for i := range nodes {
		n := &Node{Node: report.Node{Name: fmt.Sprint("n", i)}, FreeBytes: 8 << 30, FreeOnGPU: map[int]int64{}}
		for g := range 2 {
			n.GPUs = append(n.GPUs, report.GPU{Index: g})
			n.FreeOnGPU[g] = 8 << 30
			if ownNICs {
				n.NICs = append(n.NICs, report.NIC{Index: g, State: report.NICUp, GPU: new(g)})
			}
		}
		list = append(list, n)
	}
	return JobScope(list, r)
}

func planOne(s *Scope, name string) (Test, error) {
	specs, err := SelectTests([]string{name})
	if err != nil {
		return Test{}, err
	}
	return s.Plan(specs[0])
}

// partners counts what each place sends and receives in a test, in which no pair may come twice or leave its rail.
func partners(t *testing.T, s *Scope, name string) (planned Test, sends, receives map[report.Place]int) {
	t.Helper()
	planned, err := planOne(s, name)
	if err != nil {
		t.Fatal(err)
	}
	sends = map[report.Place]int{}
	receives = map[report.Place]int{}
	seen := map[pair]bool{}
	for _, batch := range planned.Batches {
		for _, m := range batch {
			for _, tr := range m.Transfers {
				p := pair{initiator: tr.Src, peer: tr.Dst}
				if seen[p] || tr.Src.Node() == tr.Dst.Node() || tr.Src.Index() != tr.Dst.Index() {
					t.Errorf("%d nodes, %s: %v", len(s.Nodes), name, p)
				}
				seen[p] = true
				sends[tr.Src]++
				receives[tr.Dst]++
			}
		}
	}
	return planned, sends, receives
}

func wantPartners(t *testing.T, s *Scope, name string, want int) Test {
	t.Helper()
	planned, sends, receives := partners(t, s, name)
	for _, g := range s.GPUs {
		if sends[g.Place] != want || receives[g.Place] != want {
			t.Errorf("%d nodes, %s: %s sends to %d and receives from %d, want %d",
				len(s.Nodes), name, g.Place, sends[g.Place], receives[g.Place], want)
		}
	}
	return planned
}

func TestEveryNodeMeetsItsPartners(t *testing.T) {
	const pairwise = "network_device_memcpy_nccl"
	for nodes := 2; nodes <= 40; nodes++ {
		byDefault := nodes - 1
		if nodes > 16 {
			byDefault = 3
		}
		wantPartners(t, networkJob(nodes, true, Request{NetworkPairs: DefaultPairs}), pairwise, byDefault)
		wantPartners(t, networkJob(nodes, true, Request{NetworkPairs: AllPairs}), pairwise, nodes-1)
		wantPartners(t, networkJob(nodes, true, Request{}), "network_device_bisect_nccl", 1)
		quick := networkJob(nodes, true, Request{NetworkPairs: DefaultPairs, Quick: true})
		rounds := len(wantPartners(t, quick, pairwise, min(nodes-1, 3)).Batches)
		if rounds > 9 {
			t.Errorf("a check of %d nodes takes %d rounds", nodes, rounds)
		}
	}
}

func TestARoundSharesNoNIC(t *testing.T) {
	for _, ownNICs := range []bool{true, false} {
		planned, _, _ := partners(t, networkJob(7, ownNICs, Request{NetworkPairs: AllPairs}), "network_device_memcpy_nccl")
		for _, batch := range planned.Batches {
			used := map[string]bool{}
			for _, m := range batch {
				src := m.Transfers[0].Src
				dst := m.Transfers[0].Dst
				nics := []string{src.Node(), dst.Node()}
				if ownNICs {
					nics = []string{string(src), string(dst)}
				}
				if used[nics[0]] || used[nics[1]] {
					t.Errorf("%s -> %s shares a NIC", src, dst)
				}
				used[nics[0]] = true
				used[nics[1]] = true
			}
		}
	}
}

func TestSampledNodePairsOneAtATime(t *testing.T) {
	s := networkJob(6, true, Request{NetworkPairs: 3, Serial: true})
	planned, sends, _ := partners(t, s, "network_host_memcpy_mpi")
	if len(planned.Batches) != 3 || len(sends) != 3 || planned.SampledPairs.Of != 30 {
		t.Errorf("%d rounds, senders %v, %+v", len(planned.Batches), sends, planned.SampledPairs)
	}
}

func TestAMessageThatDoesNotFitIsRefused(t *testing.T) {
	s := networkJob(2, true, Request{NetworkPairs: AllPairs, Sizes: []int64{4 << 30}})
	if _, err := planOne(s, "network_host_memcpy_mpi"); err != nil {
		t.Error(err)
	}
	_, err := planOne(s, "network_host_bidirectional_memcpy_mpi")
	if err == nil || !strings.Contains(err.Error(), "needs 2 buffers of 4.0 GiB") {
		t.Errorf("both ways: %v", err)
	}
}

func TestEveryNodeMeetsItsLeafAndOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var nodes []*Node
		size := map[string]int{}
		leaves := 2 + random.IntN(6)
		for i := range leaves + 4 + random.IntN(40) {
			leaf := i
			if i >= leaves {
				leaf = random.IntN(leaves)
			}
			n := &Node{Node: report.Node{Name: fmt.Sprint("n", i), Switches: []string{fmt.Sprint(leaf)}}, FreeBytes: 8 << 30}
			nodes = append(nodes, n)
			size[n.Leaf()]++
		}
		s := JobScope(nodes, Request{NetworkPairs: DefaultPairs, Quick: true})
		_, sends, receives := partners(t, s, "network_host_bisect_mpi")
		planned, _, _ := partners(t, s, "network_host_memcpy_mpi")
		within := map[report.Place]bool{}
		leavesLeaf := map[string]bool{}
		for _, m := range slices.Concat(planned.Batches...) {
			from := s.NodeOf(m.Transfers[0].Src).Leaf()
			if from == s.NodeOf(m.Transfers[0].Dst).Leaf() {
				within[m.Transfers[0].Src] = true
			} else {
				leavesLeaf[from] = true
			}
		}
		for _, n := range nodes {
			p := report.Place(n.Name)
			if sends[p] != 1 || receives[p] != 1 || within[p] != (size[n.Leaf()] > 1) || !leavesLeaf[n.Leaf()] {
				t.Fatalf("leaves of %v: %s", size, p)
			}
		}
		if len(planned.Batches) > 11 {
			t.Errorf("leaves of %v take %d rounds", size, len(planned.Batches))
		}
	}
}
