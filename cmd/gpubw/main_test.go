package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"gpubw/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata/script")

// programs holds what the tests find on the PATH: the program, under both its names, and any helpers.
var programs = map[string]func(){"gpubw": main, "nvbandwidth": main}

func TestMain(m *testing.M) { testscript.Main(m, programs) }

func runScripts(t *testing.T, dir string, env ...string) {
	testscript.Run(t, testscript.Params{
		Dir:           dir,
		UpdateScripts: *update,
		Cmds:          map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Condition:     scriptCondition,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			return nil
		},
	})
}

// exits is the scripts' command "exits CODE PROGRAM [ARGUMENT...]".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := exitCodeOf(ts.Exec(args[1], args[2:]...))
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

// scriptCondition gives the scripts [nvidia], which holds where NVIDIA's driver is loaded.
func scriptCondition(name string) (bool, error) {
	if name != "nvidia" {
		return false, fmt.Errorf("unknown condition %q", name)
	}
	_, err := os.Stat("/proc/driver/nvidia")
	return err == nil, nil
}

func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

// These run the real binding and kernels, on a driver that is emulated.
func TestEmulatedDriver(t *testing.T) {
	emulator := testenv.Emulator(t)
	stub := testenv.Toolkit(t, "lib/stubs/libcuda.so")
	runScripts(t, "testdata/emulated", "LD_LIBRARY_PATH="+emulator, "STUB="+stub)
}

func TestExamples(t *testing.T) {
	for _, page := range []string{"README.md", "docs/soak.md", "docs/formats.md"} {
		t.Run(page, func(t *testing.T) { checkExamples(t, "../../"+page) })
	}
}

// checkExamples wants every "$ gpubw" line followed by what it prints; "..." stands for lines left out.
func checkExamples(t *testing.T, path string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	pattern := regexp.MustCompile("(?ms)^\\$ gpubw ([^\n]*--simulate[^\n]*)\n(.*?)^```")
	examples := pattern.FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("it has no examples")
	}
	for _, example := range examples {
		line, shown := example[1], example[2]
		got := runInProcess(t, strings.Fields(line)...)
		for part := range strings.SplitSeq(shown, "...\n") {
			if !strings.Contains(got.stdout, part) {
				t.Errorf("gpubw %s does not print\n%s\nbut\n%s%s", line, part, got.stdout, got.stderr)
			}
		}
	}
}
