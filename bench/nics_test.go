package bench_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gpubw/bench"
	"gpubw/bench/report"
)

func TestSetsOfNICs(t *testing.T) {
	everyNode := []report.Place{"sim0", "sim1", "sim2"}
	secondEFAs := []report.Place{"sim1/nic4", "sim1/nic5", "sim1/nic6", "sim1/nic7"}
	for _, c := range []struct{ machine, faults, want string }{
		{machine: "dgx-a100:3"},
		{machine: "h100-efa:3"},
		// Nothing tells the NICs of a set apart, unless it is their counters, their rates or MPI's use of one.
		{machine: "h100-efa:3", faults: "nic-slow:node=1,nic=6", want: fail(report.CodeSlow, secondEFAs...)},
		{
			machine: "dgx-a100:3", faults: "nic-slow:node=1,nic=0,factor=0.2",
			want: fail(report.CodeSlow, "sim1/nic0", "sim1/nic1"),
		},
		{
			machine: "dgx-a100:3", faults: "nic-slow:node=1,nic=3,factor=0.2 nic-errors:node=1,nic=3",
			want: together(fail(report.CodeSlow, "sim1/nic3"), warn(report.CodeNICErrors, "sim1/nic3")),
		},
		{
			machine: "h100-efa:3", faults: "nic-rate:node=1,nic=6,gbit=50",
			want: together(fail(report.CodeSlow, "sim1/nic6"), warn(report.CodeNICRate, "sim1/nic6")),
		},
		{
			machine: "gb200:3", faults: "nic-rate:node=1,nic=3,gbit=200",
			want: together(fail(report.CodeSlow, "sim1/nic3"), warn(report.CodeNICRate, "sim1/nic3")),
		},
		// One GPU cannot fill both its NICs, so this shows only while both GPUs send.
		{machine: "dgx-a100:3", faults: "nic-slow:node=1,nic=3", want: warn(report.CodeSlow, "sim1/nic2", "sim1/nic3")},
		{machine: "h100-efa:3", faults: "nic-down:node=1,nic=6", want: fail(report.CodeNICDown, "sim1/nic6")},
		{machine: "dgx-a100:3", faults: "nic-down:node=1,nic=3", want: fail(report.CodeNICDown, "sim1/nic3")},
		{machine: "h100-efa:3", faults: "nic-dead:node=1,nic=6", want: fail(report.CodeTimeout, secondEFAs...)},
		{machine: "gb200:3", faults: "nic-lossy:node=1,nic=2", want: warn(report.CodeNICErrors, "sim1/nic2")},
		// The front-end NIC has RDMA too.
		{machine: "dgx-a100:3", faults: "network-fallback:node=1", want: fail(report.CodeNetworkFallback, "sim1")},
		{machine: "gb200:3", faults: "no-rdma:node=1", want: fail(report.CodeNetworkFallback, "sim1")},
		{machine: "gb200:3", faults: "no-rdma", want: fail(report.CodeNetworkFallback, everyNode...)},
		// Without counters, the NICs beside a GPU give the ceiling.
		{
			machine: "gb200:3", want: fail(report.CodeSlow, everyNode...),
			faults: "no-nic-counters nic-slow:node=0,factor=0.03 nic-slow:node=1,factor=0.03 nic-slow:node=2,factor=0.03",
		},
		{machine: "gb200:3", faults: "spine-slow", want: warn(report.CodeCongested)},
		{machine: "gb200:3", faults: "spine-slow:factor=0", want: warn(report.CodeRailsApart)},
		{
			machine: "gb200:3", faults: "spine-slow:factor=0 nic-dead:node=1,nic=2",
			want: together(fail(report.CodeTimeout, "sim1/nic2"), warn(report.CodeRailsApart)),
		},
	} {
		r := check(t, simulated(c.machine, strings.Fields(c.faults)...))
		if findings(r) != c.want {
			t.Errorf("%s %s: got %s, want %s", c.machine, c.faults, findings(r), c.want)
		}
		saved := reparse(t, r)
		bench.Judge(saved)
		if findings(saved) != findings(r) {
			t.Errorf("%s %s: once saved, %s", c.machine, c.faults, findings(saved))
		}
	}
}

func TestEveryNICCarriesDataOrIsUnchecked(t *testing.T) {
	for _, c := range []struct {
		machine, fault string
		unchecked      int
	}{
		{machine: "dgx-a100:2"},
		{machine: "h100-efa:2"},
		{machine: "h100-efa:2", fault: "nic-unused:node=1,nic=6", unchecked: 1},
		{machine: "dgx-a100:2", fault: "no-nic-counters:node=1", unchecked: 8},
	} {
		r := check(t, simulated(c.machine, strings.Fields(c.fault)...))
		var carried, unchecked []report.Place
		for _, cell := range cells(r, measured) {
			carried = append(carried, cell.NICs...)
		}
		for _, u := range r.Unchecked {
			if u.What == report.AspectNIC {
				unchecked = append(unchecked, u.Where...)
			}
		}
		for _, n := range r.Nodes {
			for _, nic := range n.NICs {
				p := report.At(n.Name, report.PartNIC, nic.Index)
				if nic.GPU != nil && slices.Contains(carried, p) == slices.Contains(unchecked, p) {
					t.Errorf("%s %s: %s must either carry data or be unchecked", c.machine, c.fault, p)
				}
			}
		}
		if len(unchecked) != c.unchecked || findings(r) != "" {
			t.Errorf("%s %s: %v are unchecked, and it finds %q", c.machine, c.fault, unchecked, findings(r))
		}
	}
}

func TestAGPUsLinkCapsTheCeilingOfItsNICs(t *testing.T) {
	for machine, want := range map[string]float64{"dgx-a100:2": 31.5, "h100-efa:2": 50} {
		c := run(t, simulated(machine), "network_device_memcpy_nccl").Tests[0].Cells[0]
		if !near(c.Ceiling, want) || c.FirstValue != 0 {
			t.Errorf("%s: %+v", machine, c)
		}
	}
}

func TestRailsStayWhenANodeLosesAGPU(t *testing.T) {
	r := run(t, simulated("gb200:3", "missing:node=1,gpu=1"), "network_device_memcpy_nccl")
	for _, c := range r.Tests[0].Cells {
		if c.Via[0] != c.Via[1] {
			t.Errorf("%s -> %s takes %v", c.Src, c.Dst, c.Via)
		}
	}
	if len(r.Tests[0].Cells) != 3*6+2 {
		t.Errorf("there are %d cells", len(r.Tests[0].Cells))
	}
}

func slowSwitches(r *report.Report) []string {
	var names []string
	for _, f := range withSeverity(r, report.SeverityFail) {
		names = append(names, f.Switches...)
	}
	slices.Sort(names)
	return names
}

func TestSwitches(t *testing.T) {
	slowSwitch := fail(report.CodeSlowSwitch)
	onEveryLeaf := func(factor string) string {
		return strings.ReplaceAll("leaf-slow:node=0,F leaf-slow:node=4,F leaf-slow:node=8,F", "F", "factor="+factor)
	}
	for _, c := range []struct{ machine, faults, want, switches string }{
		{machine: "hgx-h100:3x3"},
		{machine: "hgx-h100:8x4", faults: "leaf-slow:node=8,factor=0.3", want: slowSwitch, switches: "spine.leaf1"},
		{machine: "dgx-a100:2x3", faults: "leaf-slow:node=0", want: slowSwitch, switches: "spine.leaf0"},
		// It is the leaf of one rail.
		{machine: "hgx-h100:3x3", faults: "leaf-slow:node=8,nic=5,factor=0.4", want: slowSwitch, switches: "spine.leaf2"},
		{machine: "h100:4x3", faults: "leaf-slow:node=4,factor=0.02", want: slowSwitch, switches: "spine.leaf1"},
		{machine: "hgx-h100:3x3", faults: "leaf-slow:node=4,factor=0", want: slowSwitch, switches: "spine.leaf1"},
		{machine: "h100:4x3", faults: "leaf-slow:node=4,factor=0.7", want: warn(report.CodeSlowSwitch)},
		{machine: "h100:5+3+4+1", faults: "leaf-slow:node=5", want: slowSwitch, switches: "spine.leaf1"},
		{
			machine: "h100:4x4", faults: "leaf-slow:node=0 leaf-slow:node=8",
			want: together(slowSwitch, slowSwitch), switches: "spine.leaf0 spine.leaf2",
		},
		// Nothing tells these leaves from ones that are oversubscribed by design, unless the loss is gross.
		{machine: "h100:4x3", faults: onEveryLeaf("0.3"), want: warn(report.CodeCongested)},
		{machine: "h100:4x3", faults: onEveryLeaf("0.15"), want: warn(report.CodeCongested)},
		{machine: "h100:4x3", faults: onEveryLeaf("0.02"), want: slowSwitch, switches: "spine"},
		{machine: "h100:4x2", faults: "leaf-slow:node=0", want: warn(report.CodeCongested)},
		// Each leaf has the uplinks of two nodes, and the job has more nodes in some than in others.
		{
			machine: "h100:8+8+2+2", faults: "leaf-slow:node=0,factor=0.25 leaf-slow:node=8,factor=0.25",
			want: warn(report.CodeCongested),
		},
		{machine: "h100:4x3", faults: "nic-slow:node=5", want: fail(report.CodeSlow, "sim5/nic0")},
		{
			machine: "hgx-h100:4x3", faults: "leaf-slow:node=4,factor=0.1 nic-slow:node=5,nic=2,factor=0.6",
			want: together(slowSwitch, fail(report.CodeSlow, "sim5/nic2")), switches: "spine.leaf1",
		},
		{
			machine: "hgx-h100:4x3", faults: "leaf-slow:node=4 nic-slow:node=9,nic=2,factor=0.6",
			want: together(slowSwitch, fail(report.CodeSlow, "sim9/nic2")), switches: "spine.leaf1",
		},
		{machine: "h100:4x4", faults: "leaf-slow:node=4 no-switch-names:node=0", want: slowSwitch, switches: "spine.leaf1"},
		{
			machine: "h100:4x3", faults: "leaf-slow:node=4,factor=0.1 no-switch-names:node=5",
			want: together(slowSwitch, warn(report.CodeSlow, "sim5/nic0")), switches: "spine.leaf1",
		},
		{machine: "h100:4x3", faults: "leaf-slow:node=4 no-switch-names", want: warn(report.CodeCongested)},
	} {
		r := reparse(t, check(t, simulated(c.machine, strings.Fields(c.faults)...)))
		bench.Judge(r)
		if findings(r) != c.want || strings.Join(slowSwitches(r), " ") != c.switches {
			t.Errorf("%s %s: got %s at %v, want %s", c.machine, c.faults, findings(r), slowSwitches(r), c.want)
		}
		hasFailed := func(n report.Node) bool { return n.Verdict == report.VerdictFail }
		if c.want == slowSwitch && (r.Verdict != report.VerdictFail || slices.ContainsFunc(r.Nodes, hasFailed)) {
			t.Errorf("%s %s: the check must fail, and no node", c.machine, c.faults)
		}
	}
}

func TestSwitchesThatSomeNodesDoNotNameAreUnchecked(t *testing.T) {
	r := check(t, simulated("h100:3x3", "no-switch-names:node=4"))
	isListed := len(r.Unchecked) == 1 && r.Unchecked[0].What == report.AspectSwitch
	if r.Verdict != report.VerdictOK || !isListed || !slices.Equal(r.Unchecked[0].Where, []report.Place{"sim4"}) {
		t.Errorf("%s, with %+v unchecked", r.Verdict, r.Unchecked)
	}
}

func TestOddNamesOfSwitchesStayText(t *testing.T) {
	r := check(t, simulated("h100:3x3", "leaf-slow:node=3"))
	for _, name := range []string{"sim0", "sim0/gpu0", "*", "<b>\"=1+1\x1b[2J\n", "a.b", " "} {
		for i := range r.Nodes[3:6] {
			r.Nodes[3+i].Switches = []string{name}
		}
		r = reparse(t, r)
		bench.Judge(r)
		f := onlyFinding(t, r, fail(report.CodeSlowSwitch))
		hasFailed := func(n report.Node) bool { return n.Verdict == report.VerdictFail }
		isNamed := slices.Equal(f.Switches, []string{name}) && strings.Contains(f.Message, strconv.Quote(name))
		if !isNamed || slices.ContainsFunc(r.Nodes, hasFailed) {
			t.Errorf("%q: %+v", name, f)
		}
	}
}

func TestASoakNamesASwitchThatSlowsDown(t *testing.T) {
	r := soak(t, simulated("h100:2x3", "leaf-slow:node=2,from=40s"), 3*time.Minute)
	f := onlyFinding(t, r, fail(report.CodeSlowSwitch))
	if f.FirstS < 40 || !slices.Equal(f.Switches, []string{"spine.leaf1"}) {
		t.Errorf("%+v", f)
	}
}

func TestACheckOf64NodesTakesUnder20SimulatedSeconds(t *testing.T) {
	r := check(t, simulated("hgx-h100:8x8"))
	if r.Verdict != report.VerdictOK || r.DurationS > 20 {
		t.Errorf("%s after %g s", r.Verdict, r.DurationS)
	}
}
