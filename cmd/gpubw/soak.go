package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"gpubw/bench"
	"gpubw/bench/report"
)

type soakCmd struct {
	Duration *time.Duration `placeholder:"8h" help:"How long to keep the links loaded, such as 20m or 8h. Required."`
	Test     []string       `short:"t" sep:"none" placeholder:"TESTS" help:"${soak_test_help}"`

	checkCmd
}

func (c *soakCmd) Run(a *app) error {
	if c.Duration == nil {
		return usageErrorf("soak needs --duration: give how long to keep the links loaded, such as --duration 8h")
	}
	// A closed standard stream would otherwise end the process. Now the write fails, and the soak goes on.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	watch := newSoakWatch(a.stderr, *c.Duration, c.save)
	return c.judge(a, func(o bench.Options, baseline *report.Report) (*report.Report, error) {
		o.Duration = *c.Duration
		o.Tests = c.Test
		o.OnSoak = watch.update
		defer watch.bar.clear()
		return bench.Soak(a.ctx, o, baseline)
	})
}
