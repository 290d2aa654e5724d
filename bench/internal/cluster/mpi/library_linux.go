package mpi

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "abi.h"
import "C"

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"gpubw/bench/internal/cluster/launcher"
)

// A library is an MPI library that has been loaded.
type library struct {
	path, version string
	family        launcher.Family
}

func (l library) String() string { return l.version + " (" + l.path + ")" }

// loadFirst loads the first of the libraries that can be loaded.
func loadFirst(paths []string) (library, error) {
	var failures []string
	for _, path := range paths {
		l, err := load(path)
		if err == nil {
			return l, nil
		}
		failures = append(failures, err.Error())
	}
	return library{}, errors.New(strings.Join(failures, "; "))
}

func load(path string) (library, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var isOpenMPI C.int
	failure := C.gb_mpi_load(cPath, &isOpenMPI)
	if failure != nil {
		return library{}, errors.New(C.GoString(failure))
	}
	l := library{path: path, version: shortVersion(C.GoString(C.gb_mpi_version())), family: launcher.MPICH}
	if isOpenMPI != 0 {
		l.family = launcher.OpenMPI
	}
	return l, nil
}

// shortVersion cuts MPI_Get_library_version's text down to a name and a number, for showing. Open MPI's starts with
// "Open MPI v4.1.6, package:", and MPICH's with the line "MPICH Version: 4.2.0".
func shortVersion(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	text, _, _ = strings.Cut(text, ",")
	text = strings.Replace(text, "Version:", "", 1)
	return strings.Join(strings.Fields(text), " ")
}

// Find describes the library that a job from the mpirun on the PATH would use. It returns "" if there is none.
func Find() string {
	program, _ := exec.LookPath("mpirun")
	program, _ = filepath.EvalSymlinks(program)
	families := []launcher.Family{launcher.OpenMPI, launcher.MPICH}
	// MPICH's mpirun is a link to mpiexec.hydra.
	if strings.Contains(program, "hydra") {
		slices.Reverse(families)
	}
	if !filepath.IsAbs(program) {
		program = ""
	}
	found, err := loadFirst(candidates(families, program))
	if err != nil {
		return ""
	}
	return found.String()
}
