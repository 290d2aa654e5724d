//go:build kernellab

package kernellab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gpubw/bench/report"
)

// withGPUs has the stand-in drivers show GPUs at these PCI addresses, until the test ends.
func withGPUs(t testing.TB, addresses ...string) {
	t.Setenv("KERNELLAB_GPUS", strings.Join(addresses, ","))
	t.Setenv("EMULATED_GPUS", strconv.Itoa(len(addresses)))
}

// An outcome is what a command left.
type outcome struct {
	exitCode       int
	stdout, stderr string
}

// run runs a line of shell. Whatever the line is, the test fails if it ends by a signal or a panic.
func run(t testing.TB, line string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.Command("timeout", "--signal=QUIT", fmt.Sprint(3*patience.Seconds()), "sh", "-ec", line)
	command.Stdout = &stdout
	command.Stderr = &stderr
	_ = command.Run() // the exit code says how it went
	o := outcome{exitCode: command.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	const highestExitCode = 3
	if o.exitCode < 0 || o.exitCode > highestExitCode || strings.Contains(o.stderr, "goroutine ") {
		t.Fatalf("%s: crashed, %s:\n%.500s", line, command.ProcessState, o.stderr)
	}
	return o
}

// A result is the report of a command. Its methods fail the test.
type result struct {
	*report.Report
	t testing.TB
}

// gpubw runs a line of shell that ends with a gpubw command that uses the machine, and returns the report.
func gpubw(t testing.TB, line string) result {
	t.Helper()
	return reportOf(t, line+" --timeout "+patience.String())
}

func reportOf(t testing.TB, line string) result {
	t.Helper()
	// MPI libraries print their warnings to standard output.
	path := t.TempDir() + "/report.json"
	o := run(t, line+" -o "+path)
	saved, _ := os.ReadFile(path)
	r, err := report.Parse(saved)
	if err != nil {
		t.Fatalf("%s: exit code %d and no report: %s%s", line, o.exitCode, o.stdout, o.stderr)
	}
	return result{Report: r, t: t}
}

func (r result) node() report.Node { return r.Nodes[0] }

// cells returns the cells of all tests.
func (r result) cells() []report.Cell {
	var cells []report.Cell
	for _, test := range r.Tests {
		cells = append(cells, test.Cells...)
	}
	return cells
}

// wantMeasured wants so many cells, all measured and verified.
func (r result) wantMeasured(count int) {
	r.t.Helper()
	if len(r.cells()) != count {
		r.t.Errorf("there are %d cells, want %d", len(r.cells()), count)
	}
	for _, c := range r.cells() {
		if c.Status != report.Measured || !c.Verified {
			r.t.Errorf("%s -> %s is %s: %s", c.Src, c.Dst, c.Status, c.Reason)
		}
	}
}

// wantSources wants the cells to read from these parts of the node, in this order.
func (r result) wantSources(parts ...string) {
	r.t.Helper()
	var sources []string
	for _, c := range r.cells() {
		sources = append(sources, strings.TrimPrefix(string(c.Src), guest+"/"))
	}
	if !slices.Equal(sources, parts) {
		r.t.Errorf("the cells read from %v, want %v", sources, parts)
	}
}

// wantBuffers wants exactly these kinds of host buffer, in the words of describe.
func (r result) wantBuffers(want ...string) {
	r.t.Helper()
	var got []string
	for _, b := range r.node().Buffers {
		got = append(got, describe(b))
	}
	slices.Sort(got)
	slices.Sort(want)
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		r.t.Errorf("the buffers are\n%q, want\n%q", got, want)
	}
}

// describe words where a buffer is. Whether transparent huge pages are free at some moment is the kernel's business,
// so they are "ordinary" too.
func describe(b report.Buffer) string {
	words := "unknown"
	if b.NUMA != nil {
		words = fmt.Sprint("host", *b.NUMA)
	}
	if b.StrayShare > 0 {
		words = "split"
	}
	switch {
	case b.HugeShare == nil:
		words += " unknown"
	case b.ReservedPageBytes == 0:
		words += " ordinary"
	case *b.HugeShare == 1:
		words += fmt.Sprintf(" %dMiB", b.ReservedPageBytes>>20)
	}
	return strings.TrimSpace(words + " " + string(b.NoReserved))
}

func (r result) findings(code string) []report.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f report.Finding) bool { return f.Code != code })
}

// wantFinding returns a finding that has the code, the severity and the words in its message or its advice.
func (r result) wantFinding(code string, severity report.Severity, words string) report.Finding {
	r.t.Helper()
	for _, f := range r.findings(code) {
		if f.Severity == severity && strings.Contains(f.Message+"\n"+f.Advice, words) {
			return f
		}
	}
	r.t.Errorf("no %s %s says %q among:%s", severity, code, words, r.listFindings())
	return report.Finding{}
}

// wantNoWarning wants no finding with one of the codes to warn or fail.
func (r result) wantNoWarning(codes ...string) {
	r.t.Helper()
	for _, f := range r.Findings {
		if slices.Contains(codes, f.Code) && f.Severity != report.SeverityInfo {
			r.t.Errorf("%s %s: %s. Next: %s", f.Severity, f.Code, f.Message, f.Advice)
		}
	}
}

func (r result) listFindings() string {
	var list strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&list, "\n%s %s at %v: %s", f.Severity, f.Code, f.Where, f.Message)
	}
	return list.String()
}

// judgedAt has gpubw judge the report again, as if every cell had read that rate.
func (r result) judgedAt(rate float64) result {
	r.t.Helper()
	for _, test := range r.Tests {
		for i := range test.Cells {
			test.Cells[i].Value = rate
			test.Cells[i].Samples = []float64{rate, rate, rate}
		}
	}
	saved, err := json.Marshal(r.Report)
	must(r.t, err)
	path := r.t.TempDir() + "/report.json"
	must(r.t, os.WriteFile(path, saved, 0o644))
	return reportOf(r.t, "gpubw report "+path)
}
