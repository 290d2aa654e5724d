package main

import (
	"gpubw/bench"
	"gpubw/bench/report"
)

type checkCmd struct {
	verdictFlags
	IdleOnly  bool  `help:"Leave out the GPUs that another process is using."`
	NoNetwork bool  `help:"Leave out the network between nodes."`
	Seed      int64 `group:"Simulation" placeholder:"N" help:"Seed for the simulator's noise."`

	machineFlags
	measuringFlags
}

func (c *checkCmd) Run(a *app) error {
	return c.judge(a, func(o bench.Options, baseline *report.Report) (*report.Report, error) {
		return bench.Check(a.ctx, o, baseline)
	})
}

// judge calls start, which is bench.Check or bench.Soak, and ends with the verdict as the exit code.
func (c *checkCmd) judge(a *app, start func(o bench.Options, baseline *report.Report) (*report.Report, error)) error {
	o, err := c.machineOptions()
	if err != nil {
		return err
	}
	o.Seed = c.Seed
	o.IdleOnly = c.IdleOnly
	o.NoNetwork = c.NoNetwork
	o.Min = c.Min
	o.GPUs, o.Nodes, err = c.counts()
	if err != nil {
		return err
	}
	baseline, err := c.baseline(a, c.paths())
	if err == nil {
		err = c.open()
	}
	if err == nil {
		o.OnJoin = c.checkpoint
	}
	if err := failOnRankZero(&o, err); err != nil {
		return err
	}
	r, err := c.measure(a, o, func(o bench.Options) (*report.Report, error) { return start(o, baseline) })
	if err != nil {
		return err
	}
	return c.exitFor(r)
}
