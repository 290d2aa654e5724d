package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gpubw/internal/testenv"
)

// overTCP stands beside the families of MPI, for a launcher that has none.
const overTCP = "tcp"

// launcherOf returns the command line of a launcher for a job on this machine.
func launcherOf(t testing.TB, family string) []string {
	t.Helper()
	if family == overTCP {
		return slices.Concat([]string{"env"}, meeting(), []string{"plainrun"})
	}
	return testenv.Mpirun(t, family)
}

// meeting returns the variables that all ranks of a job over TCP share. Each job has a loopback address of its own.
func meeting() []string {
	var address [2]byte
	_, _ = rand.Read(address[:])
	return []string{"GPUBW_JOB_SECRET=" + rand.Text(), fmt.Sprintf("MASTER_ADDR=127.%d.%d.1", address[0], address[1])}
}

func launch(t testing.TB, family, line string) *process {
	t.Helper()
	return start(t, append(launcherOf(t, family), strings.Fields(line)...)...)
}

func eachMPI(t *testing.T, test func(t *testing.T, family string)) {
	for _, family := range []string{"openmpi", "mpich"} {
		t.Run(family, func(t *testing.T) { test(t, family) })
	}
}

func eachTransport(t *testing.T, test func(t *testing.T, family string)) {
	eachMPI(t, test)
	t.Run(overTCP, func(t *testing.T) { test(t, overTCP) })
}

func init() { programs["plainrun"] = plainrun }

// plainrun is a launcher that takes "-n COUNT COMMAND [: -n COUNT COMMAND]..." as mpirun does, and sets RANK and
// WORLD_SIZE. Like srun, it does not end the other ranks when one fails. It exits with the code of all the ranks that
// no signal has stopped or killed, and with 99 if theirs differ.
func plainrun() {
	var commands [][]string
	for part := range strings.SplitSeq(strings.Join(os.Args[1:], "\x00"), "\x00:\x00") {
		args := strings.Split(part, "\x00")
		count, _ := strconv.Atoi(args[1])
		commands = append(commands, slices.Repeat([][]string{args[2:]}, count)...)
	}
	var ranks []*exec.Cmd
	for rank, args := range commands {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "RANK="+strconv.Itoa(rank), "WORLD_SIZE="+strconv.Itoa(len(commands)))
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := cmd.Start(); err != nil {
			log.Fatal(err)
		}
		ranks = append(ranks, cmd)
	}
	var codes []int
	for _, cmd := range ranks {
		var status unix.WaitStatus
		if _, err := unix.Wait4(cmd.Process.Pid, &status, unix.WUNTRACED, nil); err != nil {
			log.Fatal(err)
		}
		if status.Exited() {
			codes = append(codes, status.ExitStatus())
		}
	}
	if slices.Min(codes) != slices.Max(codes) {
		log.Print("the ranks exit with ", codes)
		os.Exit(99)
	}
	os.Exit(codes[0])
}
