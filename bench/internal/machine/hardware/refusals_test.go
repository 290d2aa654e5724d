package hardware

import (
	"errors"
	"fmt"
	"testing"

	"gpubw/bench/internal/machine"
	"gpubw/cuda"
)

func TestDriverErrorsAreMarkedByKind(t *testing.T) {
	from := func(r cuda.Result) error { return fmt.Errorf("cuCall: %w", r) }
	const (
		contained      = 226
		illegalAddress = 700
		launchFailed   = 719
	)
	kinds := []error{
		machine.ErrIMEX, machine.ErrUnsupported, machine.ErrOutOfMemory, machine.ErrTooManyPeers, machine.ErrSticky,
		machine.ErrMulticast,
	}
	for i, c := range []struct{ err, want error }{
		{err: importError(from(cuda.ErrInvalidHandle)), want: machine.ErrIMEX},
		{err: importError(from(cuda.ErrInvalidDevice)), want: machine.ErrUnsupported},
		{err: multicastError(from(cuda.ErrSystemNotReady)), want: machine.ErrMulticast},
		{err: multicastError(from(cuda.ErrNotSupported)), want: machine.ErrMulticast},
		{err: multicastError(fabricError(from(cuda.ErrSystemNotReady))), want: machine.ErrIMEX},
		{err: fabricError(from(cuda.ErrOutOfMemory)), want: machine.ErrOutOfMemory},
		{err: pinError(from(cuda.ErrOperatingSystem)), want: machine.ErrOutOfMemory},
		{err: from(cuda.ErrTooManyPeers), want: machine.ErrTooManyPeers},
		{err: from(cuda.ErrInvalidHandle), want: nil},
		{err: multicastError(importError(from(launchFailed))), want: machine.ErrSticky},
		{err: pinError(from(illegalAddress)), want: machine.ErrSticky},
		{err: from(contained), want: machine.ErrSticky},
	} {
		got := classify(c.err)
		for _, kind := range kinds {
			if errors.Is(got, kind) != errors.Is(c.want, kind) {
				t.Errorf("case %d: got %v, want %v", i, got, c.want)
			}
		}
	}
}
