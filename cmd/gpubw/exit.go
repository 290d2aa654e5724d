package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"gpubw/bench"
)

const (
	exitOK          = 0
	exitFault       = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitHungUp      = 129
	exitInterrupted = 130
	exitTerminated  = 143
)

var errInterrupted = errors.New("interrupted")

// An exitError is an error with the exit code that it calls for.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func usageError(err error) error { return exitError{error: err, code: exitUsage} }

func usageErrorf(format string, args ...any) error { return usageError(fmt.Errorf(format, args...)) }

// A quietExit is an exit code with no message, because the output already gives the reason.
type quietExit int

func (q quietExit) Error() string { return "exit " + strconv.Itoa(int(q)) }

func exitCode(err error) int {
	var (
		coded exitError
		quiet quietExit
	)
	switch {
	case err == nil, errors.Is(err, bench.ErrOtherRank):
		return exitOK
	case errors.As(err, &coded):
		return coded.code
	case errors.As(err, &quiet):
		return int(quiet)
	case errors.Is(err, bench.ErrUsage):
		return exitUsage
	case errors.Is(err, bench.ErrUnavailable):
		return exitUnavailable
	}
	return exitFault
}

// signalContext returns a context that ends at the first SIGINT, SIGTERM or SIGHUP, with an exitError as its cause.
// A later SIGINT or SIGTERM ends the process at once.
func signalContext() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	hangUps := make(chan os.Signal, 1)
	// Asking for the signal would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		code := exitInterrupted
		select {
		case <-hangUps:
			code = exitHungUp
		case received := <-signals:
			if received == syscall.SIGTERM {
				code = exitTerminated
			}
		}
		cancel(exitError{error: errInterrupted, code: code})
		// One request may arrive twice: from timeout(1) or a launcher, and through the process group.
		time.Sleep(time.Second)
		signal.Stop(signals)
	}()
	return ctx
}

// interruption returns the error of a run that was cut short, perhaps by a signal to another rank.
func (a *app) interruption() error {
	var coded exitError
	if errors.As(context.Cause(a.ctx), &coded) {
		return coded
	}
	return exitError{error: errInterrupted, code: exitInterrupted}
}
