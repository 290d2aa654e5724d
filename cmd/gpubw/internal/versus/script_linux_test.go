package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpubw/internal/testenv"
)

// hardwareScript copies scripts/hardware beside stand-ins for the programs that it runs, and returns the copy.
func hardwareScript(t *testing.T, gpubw string) string {
	t.Helper()
	script, err := os.ReadFile("../../../../scripts/hardware")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		"scripts/hardware":      strings.Replace(string(script), "step selftest 45", "step selftest 1", 1),
		"build/hardware/gpubw":  "#!/bin/sh\n" + gpubw,
		"build/hardware/versus": "#!/bin/sh\necho '| a target |'",
	}
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		err = os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(root, "scripts/hardware")
}

func TestTheHardwareScriptGoesOnAndLeavesAnArchive(t *testing.T) {
	bash := testenv.Program(t, "bash")
	script := hardwareScript(t, `case $1:$RANK in doctor:) exit 3;; selftest:) sleep 60;; *:1) exit 4;; esac`)
	out := filepath.Join(t.TempDir(), "my results")
	printed, err := exec.Command(bash, script, "run", out).CombinedOutput()
	if err == nil {
		t.Errorf("steps failed, and the script did not:\n%s", printed)
	}
	table, err := exec.Command(testenv.Program(t, "tar"), "-xOf", out+".tar.gz", "my results/table.md").Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	for _, row := range []string{
		"| a target |",
		"| doctor | FAILED with exit code 3 |",
		"| selftest | STOPPED at its limit |",
		"| nccl | FAILED with exit code 4 |",
		"| one-queue | ok |",
	} {
		if !strings.Contains(string(table), row) {
			t.Errorf("no %q in\n%s", row, table)
		}
	}

	printed, err = exec.Command(bash, script, "run", out).CombinedOutput()
	if err == nil || !strings.Contains(string(printed), "name a new folder") {
		t.Errorf("earlier results are not kept: %v\n%s", err, printed)
	}
}
