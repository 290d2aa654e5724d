package hardware

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"gpubw/bench/internal/machine"
)

// grace is how long work may go on after an interrupt. Healthy work ends within it.
const grace = 2 * time.Second

var errBlocked = fmt.Errorf("a driver call blocked: %w", machine.ErrTimeout)

// A guard puts a deadline on calls into a driver, which has none. A call that
// misses it is left behind, and since it may hold the driver's locks, every
// later call through the same guard fails at once.
type guard struct {
	interrupt <-chan struct{}
	// tripped holds the error of the call that was left behind.
	tripped atomic.Pointer[error]
}

// within runs a call under a guard. A call that is left behind goes on running,
// so it must hand back its results by returning them. After an error the result is zero.
func within[T any](g *guard, limit time.Duration, call func() (T, error)) (T, error) {
	var zero T
	earlier := g.tripped.Load()
	if earlier != nil {
		return zero, *earlier
	}
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	if err := g.await(done, limit); err != nil {
		return zero, err
	}
	return result, nil
}

func (g *guard) await(done <-chan error, limit time.Duration) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	interrupt := g.interrupt
	whenLate := errBlocked
	for {
		select {
		case err := <-done:
			return classify(err)
		case <-interrupt:
			interrupt = nil
			whenLate = machine.ErrInterrupted
			timer.Reset(2 * grace)
		case <-timer.C:
			g.tripped.Store(new(whenLate))
			return whenLate
		}
	}
}

// noResult adapts a call that returns only an error to within.
func noResult(call func() error) func() (struct{}, error) {
	return func() (struct{}, error) { return struct{}{}, call() }
}

// timedOut reports whether a call was left behind at its deadline, and not for an interrupt.
func (g *guard) timedOut() bool {
	err := g.tripped.Load()
	return err != nil && errors.Is(*err, machine.ErrTimeout)
}

func (g *guard) interrupted() bool {
	select {
	case <-g.interrupt:
		return true
	default:
		return false
	}
}
