package nvml

import (
	"errors"

	"gpubw/bench/internal/machine"
)

// A Library is never open on Windows.
type Library struct{}

// Open fails: go-nvml has no Windows port.
func Open() (*Library, error) { return nil, errors.New("gpubw does not use NVML on Windows") }

// Survey knows nothing.
func (*Library) Survey() machine.Survey { return machine.Survey{} }

// Observe knows nothing.
func (*Library) Observe(string) machine.Observation { return machine.Observation{} }

// Faulted knows of no fault.
func (*Library) Faulted(string) bool { return false }

// Health knows nothing.
func (*Library) Health(string) machine.Health { return machine.Health{} }

// Close has nothing to close.
func (*Library) Close() {}

// Cards returns none.
func (*Library) Cards() []machine.Card { return nil }
