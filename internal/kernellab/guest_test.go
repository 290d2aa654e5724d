//go:build kernellab

// Package kernellab holds the tests that need a real kernel in a state of their choosing. They run as root in the
// guests that scripts/kernellab boots, change the kernel's settings there, and start the real gpubw. The emulated
// driver stands in for the GPUs. Emulation makes rates meaningless, so the tests look at findings and at placement.
package kernellab

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// guest names the machine that the tests are running in, as the files testdata/*.qemu do.
var guest = os.Getenv("KERNELLAB_GUEST")

// patience is how long anything may take. The host may be busy with other work.
const patience = 10 * time.Minute

var setUp = map[string]func() error{
	"numa":  mountCgroup2,
	"pci":   setUpPCI,
	"verbs": setUpVerbs,
	"peer":  servePeer,
}

func TestMain(m *testing.M) {
	commandLine, _ := os.ReadFile("/proc/cmdline")
	if setUp[guest] == nil || !strings.Contains(string(commandLine), "KERNELLAB_GUEST="+guest) {
		fmt.Println("these tests change the kernel's settings, so they run only under scripts/kernellab")
		os.Exit(2)
	}
	err := setUp[guest]()
	if err != nil {
		fmt.Println("setting up:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// in leaves a test to the guests that have its hardware.
func in(t testing.TB, guests ...string) {
	t.Helper()
	if !slices.Contains(guests, guest) {
		t.Skip("it runs in", guests)
	}
}

// shell runs a script, which stops at the first command that fails.
func shell(script string) error {
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.TrimSpace(string(text))
}

func write(path, text string) error { return os.WriteFile(path, []byte(text), 0o644) }

// set changes one of the kernel's settings until the test ends.
func set(t testing.TB, path, value string) {
	t.Helper()
	old := read(t, path)
	// A choice reads "always [madvise] never".
	_, chosen, isChoice := strings.Cut(old, "[")
	if isChoice {
		old, _, _ = strings.Cut(chosen, "]")
	}
	must(t, write(path, value))
	t.Cleanup(func() { must(t, write(path, old)) })
}

// change runs a script, and another when the test ends.
func change(t testing.TB, script, undo string) {
	t.Helper()
	must(t, shell(script))
	t.Cleanup(func() { must(t, shell(undo)) })
}

// await returns once a condition holds.
func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
