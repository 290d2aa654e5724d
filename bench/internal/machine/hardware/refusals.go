package hardware

import (
	"errors"
	"fmt"
	"slices"

	"gpubw/bench/internal/machine"
	"gpubw/cuda"
)

// Some of the driver's errors are about the system's set-up and not about a
// GPU. These functions mark them, so that they are skips and nothing is blamed.

var (
	errHidden   = fmt.Errorf("%w: let every rank see all its node's GPUs", machine.ErrUnsupported)
	errPinLimit = fmt.Errorf("%w for pinning", machine.ErrOutOfMemory)
)

// mark wraps err in kind if it is one of the results, and is not marked yet.
func mark(err, kind error, results ...cuda.Result) error {
	for _, marked := range []error{machine.ErrUnsupported, machine.ErrIMEX, machine.ErrOutOfMemory, machine.ErrMulticast} {
		if errors.Is(err, marked) {
			return err
		}
	}
	var result cuda.Result
	if errors.As(err, &result) && slices.Contains(results, result) {
		return fmt.Errorf("%w: %w", kind, err)
	}
	return err
}

// classify is for any call. It also marks sticky errors, which are failures and not refusals.
func classify(err error) error {
	var result cuda.Result
	if errors.As(err, &result) && result.Sticky() {
		return fmt.Errorf("%w, so %w", err, machine.ErrSticky)
	}
	err = mark(err, machine.ErrOutOfMemory, cuda.ErrOutOfMemory)
	err = mark(err, machine.ErrTooManyPeers, cuda.ErrTooManyPeers)
	return mark(err, machine.ErrUnsupported, cuda.ErrNotSupported, cuda.ErrPeerUnsupported)
}

// pinError is for pinning host memory. Systems that limit it, as Windows and WSL do, refuse in several ways.
func pinError(err error) error {
	if errors.Is(err, cuda.ErrNoRegister) {
		return fmt.Errorf("%w: %w", machine.ErrUnsupported, err)
	}
	return mark(err, errPinLimit,
		cuda.ErrOutOfMemory, cuda.ErrAlreadyMapped, cuda.ErrOperatingSystem, cuda.ErrInvalidValue, cuda.ErrNotPermitted)
}

// fabricError is for making or exporting fabric memory with no IMEX channel or daemon.
func fabricError(err error) error {
	return mark(err, machine.ErrIMEX, cuda.ErrNotPermitted, cuda.ErrSystemNotReady)
}

// importError is for importing or mapping it, which also fails when the daemons
// cannot reach each other, or a control group hides the owner's GPU.
func importError(err error) error {
	err = mark(err, machine.ErrIMEX, cuda.ErrInvalidHandle, cuda.ErrIllegalState, cuda.ErrInvalidValue)
	return mark(fabricError(err), errHidden, cuda.ErrInvalidDevice)
}

// multicastError is for the calls that need Fabric Manager to program the switches. They are made only on GPUs that
// offer multicast, so this refusal does count against the node.
func multicastError(err error) error {
	return mark(err, machine.ErrMulticast,
		cuda.ErrIllegalState, cuda.ErrSystemNotReady, cuda.ErrInvalidValue, cuda.ErrNotSupported)
}
