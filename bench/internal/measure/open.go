package measure

import (
	"cmp"
	"errors"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

// A Target is a GPU to open: the machine's GPU of that Index, which the plan calls Place.
type Target struct {
	Place report.Place
	Index int
}

// Opened is what opening a GPU tells.
type Opened struct {
	FreeBytes int64
	NoKernels string
	// CannotRun holds the kernel variants that it cannot run, with the reasons.
	CannotRun map[machine.Kernel]string `json:",omitempty"`
	// Problem is set if it could not be opened.
	Problem *report.Problem
	// Errors holds the counters of one that has a Problem.
	Errors *report.Errors `json:",omitempty"`
}

// Open opens GPUs, all at once.
func (r *Runner) Open(targets []Target) []Opened {
	devices := make([]*device, len(targets))
	opened := make([]Opened, len(targets))
	var tasks []func()
	for i, target := range targets {
		tasks = append(tasks, func() { devices[i], opened[i] = open(r.machine, target) })
	}
	r.machine.Parallel(tasks)
	for _, d := range devices {
		if d != nil {
			r.devices[d.place] = d
		}
	}
	return opened
}

// open returns a device if there is anything of it to close, even if it cannot be used.
func open(m machine.Machine, target Target) (*device, Opened) {
	gpu, err := m.Open(target.Index)
	if err != nil {
		return nil, notOpened(err, target.Place)
	}
	scratch, err := gpu.Alloc(2*scratchBytes, false)
	if err != nil {
		return nil, notOpened(err, target.Place)
	}
	d := &device{
		GPU:     gpu,
		place:   target.Place,
		peers:   map[*device]bool{},
		imports: map[string]machine.Memory{},
		scratch: scratch,
	}
	free, err := gpu.FreeMemory()
	if err != nil {
		d.dead = failureOf(err, d.place)
		return d, notOpened(err, d.place)
	}
	opened := Opened{FreeBytes: free, NoKernels: gpu.NoKernels(), CannotRun: map[machine.Kernel]string{}}
	for _, kernel := range machine.Kernels() {
		reason := gpu.CannotRun(kernel)
		if reason != "" {
			opened.CannotRun[kernel] = reason
		}
	}
	return d, opened
}

func notOpened(err error, place report.Place) Opened {
	if errors.Is(err, machine.ErrExclusive) {
		const advice = "test it when that process has ended"
		return Opened{Problem: &report.Problem{Code: report.CodeExclusive, Reason: err.Error(), Advice: advice}}
	}
	return Opened{Problem: &report.Problem{
		Code:   cmp.Or(failureOf(err, place).Cause, report.CodeDeviceError),
		Reason: "it could not be opened: " + err.Error(),
	}}
}
