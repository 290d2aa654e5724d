// Package mpi finds the site's MPI library at run time, and carries a job's frames over it.
//
// An MPI library is of one of two families: Open MPI, or MPICH and its relatives. It has its family's binary interface
// (ABI), or the standard one of MPI 5. Join loads a library whose family suits the launcher, and starts it. abi_linux.c
// puts one set of calls over the three ABIs, so building gpubw needs no MPI.
//
// The resulting Job is a cluster.Transport. One thread makes all the calls into MPI and uses only non-blocking ones, so
// a library that is stuck shows as a silent rank.
package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gpubw/bench/internal/cluster/launcher"
)

var libraryNames = map[launcher.Family][]string{
	launcher.OpenMPI: {"libmpi.so.40"},
	// The last is MVAPICH 4's.
	launcher.MPICH: {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi.so.0"},
}

// standardLibrary is the name that libraries of either family have for the standard ABI.
const standardLibrary = "libmpi_abi.so.1"

// agreesWith reports whether a library has placed this process as the launcher did. One that does not understand the
// launcher makes every process rank 0 of 1, which the first cannot tell from being alone unless it knows the size.
func agreesWith(l launcher.Launcher, library launcher.Family, rank, size int) bool {
	if l.Size > 0 {
		return size == l.Size
	}
	return rank == l.Rank && (size > 1 || library == l.Native)
}

const overrideVariable = "GPUBW_MPI_LIBRARY"

// advice says how to get a library that works under the launcher.
func advice(l launcher.Launcher) string {
	switch {
	case len(l.Families) == 0:
		return "start it as " + launcher.NewSecret + " srun --mpi=none ... gpubw ..., which needs no MPI, " +
			"or with srun --mpi=pmix (for Open MPI) or srun --mpi=pmi2 (for MPICH)"
	case l.IsSlurm:
		return "set " + overrideVariable + " to the MPI library that was built for this Slurm, " +
			"and give srun the --mpi value that the library supports; or do without MPI, as " +
			launcher.NewSecret + " srun --mpi=none ... gpubw ..."
	}
	return fmt.Sprintf("set %s to the MPI library that was installed with this launcher, such as %s",
		overrideVariable, libraryNames[l.Families[0]][0])
}

// libraryDirs lists where an MPI installation keeps its libraries, below its prefix.
var libraryDirs = []string{"lib", "lib64", "lib/release", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}

// candidates lists the libraries to try, first those that are installed with the launcher. launcherPath may be "".
func candidates(families []launcher.Family, launcherPath string) []string {
	override := os.Getenv(overrideVariable)
	if override != "" {
		return []string{override}
	}
	var names []string
	for _, f := range families {
		names = append(names, libraryNames[f]...)
	}
	names = append(names, standardLibrary)
	if launcherPath == "" {
		return names
	}
	prefix := filepath.Dir(filepath.Dir(launcherPath))
	var paths []string
	for _, dir := range libraryDirs {
		for _, name := range names {
			path := filepath.Join(prefix, dir, name)
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return append(paths, names...)
}

// launcherPrograms lists the launchers, and the agents that they start on each node.
var launcherPrograms = []string{
	"mpirun", "mpiexec", "orterun", "orted", "prterun", "prte", "prted", "hydra_pmi_proxy", "pmi_proxy",
}

// findLauncherProgram returns the path of the launcher or its agent among this process's ancestors, or "".
func findLauncherProgram() string {
	const maxAncestors = 16
	pid := strconv.Itoa(os.Getppid())
	for range maxAncestors {
		path, _ := os.Readlink("/proc/" + pid + "/exe")
		// Distributions add a suffix, as in mpirun.openmpi.
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		if slices.Contains(launcherPrograms, name) {
			return path
		}
		parent, ok := parentOf(pid)
		if !ok {
			break
		}
		pid = parent
	}
	return ""
}

func parentOf(pid string) (parent string, ok bool) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, ok := strings.Cut(string(status), "\nPPid:\t")
	parent, _, _ = strings.Cut(rest, "\n")
	return parent, ok
}
