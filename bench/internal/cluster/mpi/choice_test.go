package mpi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpubw/bench/internal/cluster/launcher"
)

var (
	onlyOpenMPI = []launcher.Family{launcher.OpenMPI}
	onlyMPICH   = []launcher.Family{launcher.MPICH}
)

func TestALibraryMustPlaceTheProcessAsTheLauncherDid(t *testing.T) {
	// A library that does not know the launcher makes each process rank 0 of 1.
	for _, l := range []launcher.Launcher{{Size: 8}, {Rank: 3}, {Rank: 3, Native: launcher.MPICH}} {
		if !agreesWith(l, launcher.MPICH, 3, 8) || agreesWith(l, launcher.MPICH, 0, 1) {
			t.Errorf("%+v cannot tell the right library from a wrong one", l)
		}
	}
}

func TestOnlyALaunchersOwnLibraryMaySayThatRank0IsAlone(t *testing.T) {
	for _, native := range []launcher.Family{launcher.OpenMPI, launcher.MPICH, 0} {
		for _, library := range []launcher.Family{launcher.OpenMPI, launcher.MPICH} {
			if agreesWith(launcher.Launcher{Native: native}, library, 0, 1) != (library == native) {
				t.Errorf("a launcher of family %d is wrong about family %d", native, library)
			}
		}
	}
}

func TestEachLauncherTriesItsOwnLibraries(t *testing.T) {
	t.Setenv(overrideVariable, "")
	for want, families := range map[string][]launcher.Family{
		"libmpi.so.40 libmpi_abi.so.1":                                              onlyOpenMPI,
		"libmpi.so.12 libmpich.so.12 libmpi_cray.so.12 libmpi.so.0 libmpi_abi.so.1": onlyMPICH,
	} {
		got := strings.Join(candidates(families, ""), " ")
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheLibraryBesideTheLauncherComesFirst(t *testing.T) {
	prefix := t.TempDir()
	program := filepath.Join(prefix, "bin", "orted")
	beside := filepath.Join(prefix, "lib64", "libmpi.so.40")
	if err := os.MkdirAll(beside, 0o755); err != nil {
		t.Fatal(err)
	}
	for override, want := range map[string][]string{
		"":               {beside, "libmpi.so.40", "libmpi_abi.so.1"},
		"/opt/libmpi.so": {"/opt/libmpi.so"},
	} {
		t.Setenv(overrideVariable, override)
		got := candidates(onlyOpenMPI, program)
		if !slices.Equal(got, want) {
			t.Errorf("with %s=%s: got %v, want %v", overrideVariable, override, got, want)
		}
	}
}
