package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// hangDeadline is not a measure of speed: it only turns a hang into a failure.
const hangDeadline = 3 * time.Minute

// A process is the program, or a launcher of it, running in a folder of its own.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
}

func start(t testing.TB, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), hangDeadline)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, args[0], args[1:]...), t: t}
	p.Dir = t.TempDir()
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.WaitDelay = 10 * time.Second
	p.Cancel = func() error {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Errorf("%v hangs", args)
		}
		return p.Process.Signal(syscall.SIGTERM)
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

// wantExit waits for the process, and wants this exit code and this message in its standard error.
func (p *process) wantExit(code int, message string) {
	p.t.Helper()
	got := exitCodeOf(p.Wait())
	if got != code || !strings.Contains(p.stderr.String(), message) {
		p.t.Fatalf("exit %d, want %d and %q:\n%s", got, code, message, &p.stderr)
	}
}

// file returns a file that the process wrote, or nothing if there is none yet.
func (p *process) file(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(p.Dir, name))
	return data
}

// waitForFile waits until the process has written this text to a file.
func (p *process) waitForFile(name, text string) {
	p.t.Helper()
	deadline := time.Now().Add(hangDeadline)
	for !bytes.Contains(p.file(name), []byte(text)) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s never held %q", name, text)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
