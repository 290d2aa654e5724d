package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gpubw/internal/testenv"
)

const recipes = "../../deploy/recipes/"

// A recipeNode is a folder in which the recipes are installed, with stand-ins for the programs that they call.
type recipeNode struct {
	t   *testing.T
	dir string
}

// newRecipeNode gives the node a simulated machine with the faults.
func newRecipeNode(t *testing.T, faults ...string) recipeNode {
	testenv.Program(t, "flock")
	n := recipeNode{t: t, dir: t.TempDir()}
	flags := "--simulate pcie-4gpu"
	for _, fault := range faults {
		flags += " --fault " + fault
	}
	n.write("settings", recipeText(t, "settings"))
	n.write("state", "   State=IDLE ThreadsPerCore=1\n")
	n.write("gpubw", "#!/bin/sh\nexec '"+testenv.Program(t, "gpubw")+`' "$@" `+flags+"\n")
	n.write("logger", "#!/bin/sh\nprintf '%s\\n' \"$*\" >>log\n")
	n.write("scontrol", "#!/bin/sh\nif [ \"$1\" = show ]; then cat state; else printf '%s\\n' \"$@\" >>updates; fi\n")
	local := strings.NewReplacer(
		"PATH=/usr/local/bin", "PATH=.:$PATH", "=/run/", "=", "=/var/log/", "=", "=/etc/gpubw/", "=./",
		"--wait 60", "--wait 0",
	)
	for _, script := range []string{"gpubw-health", "gpubw-slurm"} {
		n.write(script, local.Replace(recipeText(t, script)))
	}
	return n
}

func recipeText(t *testing.T, name string) string {
	text, err := os.ReadFile(recipes + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (n recipeNode) write(name, text string) {
	if err := os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o700); err != nil {
		n.t.Fatal(err)
	}
}

// read returns nothing for a file that was not written.
func (n recipeNode) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(n.dir, name))
	return string(text)
}

func (n recipeNode) run(script string, env ...string) (stdout string, code int) {
	cmd := exec.CommandContext(n.t.Context(), "sh", script)
	cmd.Dir = n.dir
	cmd.Env = append([]string{"PATH=.:" + os.Getenv("PATH"), "SLURMD_NODENAME=node7"}, env...)
	cmd.Stderr = n.t.Output()
	output, err := cmd.Output()
	return string(output), exitCodeOf(err)
}

// runFromSlurm returns the arguments of scontrol update, one a line.
func (n recipeNode) runFromSlurm(env ...string) string {
	_, code := n.run("gpubw-slurm", env...)
	if code != 0 {
		n.t.Errorf("exit %d, on which Slurm would drain the node", code)
	}
	return n.read("updates")
}

func TestRecipesDrainOnlyForAFault(t *testing.T) {
	const narrow = "pcie-width:gpu=1"
	cases := map[string]struct {
		faults  []string
		options string
		// The health script prints a line that starts with want.
		want string
		code int
	}{
		"healthy":        {want: "PASS (simulated)"},
		"a warning":      {faults: []string{"throttle:gpu=1"}, want: "PASS with warnings: throttled at sim0/gpu1"},
		"a fault":        {faults: []string{narrow}, want: "FAIL pcie-width at sim0/gpu1 (0000:33:00.0): its", code: 1},
		"fault and busy": {faults: []string{narrow, "busy:gpu=0"}, want: "FAIL pcie-width", code: 1},
		"a dead driver":  {faults: []string{"not-ready"}, want: "FAIL driver at sim0: ", code: 1},
		"one busy":       {faults: []string{"busy:gpu=0"}, want: "UNKNOWN sim0/gpu0: another process", code: 2},
		"all busy": {
			faults: []string{"busy:gpu=0", "busy:gpu=1", "busy:gpu=2", "busy:gpu=3"},
			want:   "UNKNOWN sim0: another process", code: 2,
		},
		"no NVML":   {faults: []string{"no-nvml"}, want: "UNKNOWN sim0: without NVML", code: 2},
		"no report": {faults: []string{"misspelt"}, want: "UNKNOWN gpubw exited 2 with no verdict: gpubw: --fault", code: 2},
		"settings":  {options: "--gpus 8 --min host_to_device_memcpy_c*=1", want: "FAIL missing-gpu at sim0", code: 1},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			n := newRecipeNode(t, c.faults...)
			n.write("settings", `GPUBW_OPTIONS="`+c.options+`"`)
			line, code := n.run("gpubw-health", "TMPDIR=/nowhere")
			if code != c.code || !strings.HasPrefix(line, c.want) || strings.Count(line, "\n") != 1 {
				t.Errorf("exit %d with %q, want %d with %q", code, line, c.code, c.want)
			}
			want := ""
			if c.code == 1 {
				want = "update\nnodename=node7\nstate=drain\nreason=gpubw: " + line
			}
			updates := n.runFromSlurm()
			if updates != want {
				t.Errorf("scontrol got %q, want %q", updates, want)
			}
			if strings.Contains(n.read("log"), line) != (name != "healthy") {
				t.Errorf("the log has %q", n.read("log"))
			}
			if (n.read("gpubw-drain.json") != "") != (c.code == 1) {
				t.Error("the report must be kept for a drain, and only then")
			}
		})
	}
}

func TestRecipesCheckWhatSlurmHasFreed(t *testing.T) {
	const epilog = "SLURM_SCRIPT_CONTEXT=epilog_slurmd"
	cases := []struct {
		env    []string
		drains bool
	}{
		{env: []string{epilog, "CUDA_VISIBLE_DEVICES=2,3"}, drains: true},
		{env: []string{epilog, "CUDA_VISIBLE_DEVICES=0,1"}},
		{env: []string{epilog}},
		{env: []string{epilog, "CUDA_VISIBLE_DEVICES=7"}},
		{env: []string{epilog, "CUDA_VISIBLE_DEVICES=MIG-0b2c"}},
		{env: []string{"SLURM_SCRIPT_CONTEXT=prolog_slurmd", "CUDA_VISIBLE_DEVICES=2,3"}},
	}
	for _, c := range cases {
		updates := newRecipeNode(t, "pcie-width:gpu=3").runFromSlurm(c.env...)
		if (updates != "") != c.drains {
			t.Errorf("%v: scontrol got %q", c.env, updates)
		}
	}
}

func TestRecipesKeepAnEarlierReason(t *testing.T) {
	n := newRecipeNode(t, "pcie-width:gpu=3")
	n.write("state", "NodeName=node7\n   State=IDLE+DRAIN ThreadsPerCore=1\n")
	if n.runFromSlurm() != "" || !strings.Contains(n.read("log"), "FAIL pcie-width") {
		t.Errorf("scontrol got %q, and the log %q", n.read("updates"), n.read("log"))
	}
}

func TestRecipesRunOneCheckAtATime(t *testing.T) {
	n := newRecipeNode(t, "pcie-width:gpu=3")
	lock, err := os.Create(filepath.Join(n.dir, "gpubw.lock"))
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if n.runFromSlurm() != "" {
		t.Error("a health check ran during another")
	}
	n.write("settings", `GPUBW_PROLOG_WAIT="0"`)
	n.runFromSlurm("SLURM_SCRIPT_CONTEXT=prolog_slurmd", "SLURM_JOB_ID=4")
	n.runFromSlurm("SLURM_SCRIPT_CONTEXT=epilog_slurmd", "SLURM_JOB_ID=4", "CUDA_VISIBLE_DEVICES=3")
	log := n.read("log")
	if !strings.Contains(log, "job 4 starts while") || !strings.Contains(log, "job 4 were not checked") {
		t.Errorf("the log has %q", log)
	}
}

func TestRecipesLeaveANodeWithJobsAlone(t *testing.T) {
	for _, state := range []string{"MIXED", "ALLOCATED+DRAIN", "IDLE+COMPLETING"} {
		n := newRecipeNode(t, "pcie-width:gpu=3")
		n.write("state", "   State="+state+" ThreadsPerCore=1\n")
		if n.runFromSlurm()+n.read("log") != "" {
			t.Errorf("a node that is %s was checked", state)
		}
	}
}

func TestRecipesOutliveBrokenSettings(t *testing.T) {
	n := newRecipeNode(t)
	n.write("settings", `GPUBW_OPTIONS="--gpus`)
	if n.runFromSlurm() != "" || !strings.Contains(n.read("log"), "has a mistake") {
		t.Errorf("scontrol got %q, and the log %q", n.read("updates"), n.read("log"))
	}
}

// The stand-in writes no report, as on a full disk, and its line has text that a shell would obey.
func TestRecipesKeepNoOlderDrainsReport(t *testing.T) {
	const line = `FAIL $(exit) * "a" state=resume %s \c`
	n := newRecipeNode(t)
	n.write("gpubw", "#!/bin/sh\nprintf '%s\\n' '"+line+"'\n")
	n.write("gpubw.json", "older")
	n.write("gpubw-drain.json", "older")
	updates := n.runFromSlurm()
	if !strings.HasSuffix(updates, "\nreason=gpubw: "+line+"\n") || n.read("gpubw-drain.json") != "" {
		t.Errorf("scontrol got %q, and the report is %q", updates, n.read("gpubw-drain.json"))
	}
}

func TestRecipesServiceWritesMetrics(t *testing.T) {
	command := regexp.MustCompile(`(?m)^ExecStart=/usr/bin/gpubw (.*) \$GPUBW_OPTIONS --output /\S*/(\S+)$`)
	match := command.FindStringSubmatch(recipeText(t, "gpubw-check.service"))
	if match == nil {
		t.Fatal("the service has no such command")
	}
	n := recipeNode{t: t, dir: t.TempDir()}
	outputOf(t, match[1]+" --output "+filepath.Join(n.dir, match[2])+" --simulate pcie-4gpu --fault busy:gpu=0")
	if !regexp.MustCompile(`(?m)^gpubw_health\{.*verdict="ok".*\} 1$`).MatchString(n.read(match[2])) {
		t.Errorf("a busy node does not pass:\n%s", n.read(match[2]))
	}
	// node_exporter refuses a series that two files have.
	cluster := outputOf(t, "check --simulate pcie-4gpu:2 -F prometheus")
	for _, series := range regexp.MustCompile(`(?m)^gpubw_.*\}`).FindAllString(n.read(match[2]), -1) {
		if strings.Contains(cluster, series) {
			t.Fatalf("a cluster's check also has %s", series)
		}
	}
}
