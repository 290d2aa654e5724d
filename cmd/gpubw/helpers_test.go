package main

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"gpubw/bench/report"
)

// An outcome is what a command line printed, and its exit code.
type outcome struct {
	code           int
	stdout, stderr string
}

// runInProcess runs gpubw with these arguments, in the test's own process.
func runInProcess(t *testing.T, args ...string) outcome {
	var stdout, stderr strings.Builder
	code := run(&app{ctx: t.Context(), stdout: &stdout, stderr: &stderr}, append([]string{"gpubw"}, args...))
	return outcome{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

// outputOf returns the standard output of a command line that must exit 0.
func outputOf(t *testing.T, line string) string {
	t.Helper()
	got := runInProcess(t, strings.Fields(line)...)
	if got.code != 0 {
		t.Errorf("gpubw %s: exit %d\n%s%s", line, got.code, got.stdout, got.stderr)
	}
	return got.stdout
}

// exitCodeOf returns the exit code in the error of an exec.Cmd, or -1 if the process did not exit by itself.
func exitCodeOf(err error) int {
	var exit *exec.ExitError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &exit):
		return exit.ExitCode()
	}
	return -1
}

func parseReport(t testing.TB, data []byte) *report.Report {
	t.Helper()
	r, err := report.Parse(data)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, data)
	}
	return r
}
