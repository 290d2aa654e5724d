package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"gpubw/bench"
	"gpubw/bench/report"
)

type runCmd struct {
	Test      []string `short:"t" sep:"none" placeholder:"TESTS" help:"${test_help}"`
	Size      sizeList `short:"b" placeholder:"512MiB" help:"${size_help}"`
	Samples   *int     `short:"i" placeholder:"N" help:"Take N samples. The default is to go on until they settle."`
	Kernel    *string  `placeholder:"NAME" help:"Use this kernel variant. The default is to try them and take the best."`
	Mean      bool     `short:"m" help:"Report the mean of the samples in place of the median."`
	HugePages bool     `short:"H" help:"Put host buffers in huge pages."`
	Pairs     *int     `short:"P" placeholder:"N" help:"Measure only N ordered pairs of GPUs, or of nodes; -1 is all."`
	Seed      int64    `placeholder:"N" help:"Seed for the choice of pairs, and for the simulator's noise."`
	Serial    bool     `help:"Measure one pair at a time."`
	Transfer  []string `sep:"none" placeholder:"'SRC->DST[:ENGINE]'" help:"${transfer_help}"`

	machineFlags
	measuringFlags
}

// A sizeList holds the value of each --size. Kong's own lists take a negative size for a flag, and so hide the cause.
type sizeList []string

// Decode implements kong.MapperValue.
func (l *sizeList) Decode(ctx *kong.DecodeContext) error {
	var size string
	err := ctx.Scan.PopValueInto("size", &size)
	*l = append(*l, size)
	return err
}

// Help implements kong.HelpProvider.
func (*runCmd) Help() string { return examples }

func (c *runCmd) Run(a *app) error {
	o, err := c.options()
	if err != nil {
		return err
	}
	if err := failOnRankZero(&o, c.open()); err != nil {
		return err
	}
	r, err := c.measure(a, o, func(o bench.Options) (*report.Report, error) { return bench.Run(a.ctx, o) })
	if err != nil {
		return err
	}
	if hasStatus(r, report.Failed) || slices.ContainsFunc(r.Findings, leftUnmeasured) {
		return quietExit(exitFault)
	}
	if !hasStatus(r, report.Measured) {
		err := fmt.Errorf("nothing that was asked for could be measured: %s", r.Tests[0].Reason)
		return exitError{error: err, code: exitUnavailable}
	}
	return nil
}

func (c *runCmd) options() (bench.Options, error) {
	o, err := c.machineOptions()
	if err != nil {
		return o, err
	}
	o.Tests = c.Test
	o.Transfers = c.Transfer
	o.Mean = c.Mean
	o.HugePages = c.HugePages
	o.Pairs = c.Pairs
	o.Seed = c.Seed
	o.Serial = c.Serial
	// Package bench takes an empty size, or zero samples, to mean the default.
	if slices.Contains(c.Size, "") {
		return o, usageErrorf("--size: the size is empty; give one, such as 512MiB")
	}
	// Without the space, -b 1 -b 5GiB would look like a size with a decimal comma.
	o.Size = strings.Join(c.Size, ", ")
	if c.Kernel != nil {
		if *c.Kernel == "" {
			return o, usageErrorf("--kernel: the name is empty; give one, such as stride")
		}
		o.Kernel = *c.Kernel
	}
	if c.Samples != nil {
		if *c.Samples == 0 {
			return o, usageErrorf("--samples 0: a reading needs at least one sample")
		}
		o.Samples = *c.Samples
	}
	return o, nil
}

func hasStatus(r *report.Report, s report.Status) bool {
	return slices.ContainsFunc(r.Tests, func(t report.Test) bool { return t.Status == s })
}

// leftUnmeasured reports whether a finding is about a node or a GPU that failed before it had any cells.
func leftUnmeasured(f report.Finding) bool {
	return f.Code == report.CodeDriver || f.Code == report.CodeDeviceError || f.Code == report.CodeTimeout
}
