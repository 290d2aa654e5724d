package nvbw

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gpubw/bench"
	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/nvbw/dialect"
)

// The environment variables that stand for gpubw's --simulate and --fault.
const (
	simulateVariable = "GPUBW_SIMULATE"
	faultVariable    = "GPUBW_FAULT"
)

// A session is one invocation.
type session struct {
	*args
	printer dialect.Printer
	// out is what the printer writes to. It keeps the first error in writing, for Main to find.
	out      *bufio.Writer
	launched bool
	// unknown holds the words that name no test, until they are reported.
	unknown []string
	// pending holds the selected tests that have no result yet, and problems those that have been reported.
	pending, problems []string
	// started is true once the header is out.
	started bool
	failed  bool
}

var errNothingToRun = errors.New("no test to run")

func (s *session) run(ctx context.Context) error {
	names, unknown, err := s.selectTests(s.launched)
	switch {
	case err != nil && bench.Rank() != 0:
		return bench.ErrOtherRank
	case err != nil:
		return err
	}
	s.unknown = unknown
	s.pending = names
	// Every rank takes part in every run, since the other ranks cannot tell that rank 0 has had an error.
	for _, tests := range splitAtRepeats(names) {
		err = cmp.Or(err, s.measure(ctx, tests))
	}
	return err
}

func (s *session) measure(ctx context.Context, tests []string) error {
	r, err := bench.Run(ctx, s.options(tests))
	if errors.Is(err, bench.ErrOtherRank) {
		return err
	}
	s.reportUnknown()
	// A job can lose a rank before it has told of its GPUs. Where nothing
	// could be measured, the error already says why.
	if r != nil && !errors.Is(err, bench.ErrUnavailable) {
		s.reportProblems(problems(r))
	}
	if err == nil && !r.Complete {
		return errors.New("interrupted")
	}
	return err
}

func (s *session) options(tests []string) bench.Options {
	o := s.Options
	o.Tests = tests
	o.GPUPerRank = true
	o.NoNetwork = true
	o.Simulate = os.Getenv(simulateVariable)
	o.Faults = strings.Fields(os.Getenv(faultVariable))
	if s.pairs >= 0 {
		o.Pairs = &s.pairs
	}
	o.OnStart = s.start
	o.OnProgress = s.progress
	o.OnTest = s.tested
	if len(tests) == 0 {
		// Callers expect the header even so, and that takes the inventory of a run.
		o.Tests = []string{bench.Tests()[0].Name}
		o.OnStart = func(r *report.Report) error { return errors.Join(s.start(r), errNothingToRun) }
	}
	return o
}

func (s *session) start(r *report.Report) error {
	if !s.started {
		s.printer.Header(Catalogue().NewJob(r, s.launched))
	}
	s.started = true
	s.reportProblems(problems(r))
	visible := os.Getenv("CUDA_VISIBLE_DEVICES")
	switch {
	case len(s.Devices) > 0:
		// The engine refuses a --pair of which a GPU is absent.
	case visible == "":
		s.reportProblems(lostGPUs(r))
	case !s.launched && len(r.Nodes) == 1:
		// A job may leave visible GPUs unused, and the report does not list those.
		s.reportProblems(absentGPUs(&r.Nodes[0], visible))
	}
	s.reportUnknown()
	return s.out.Flush()
}

// reportProblems prints those that are new.
func (s *session) reportProblems(messages []string) {
	for _, message := range messages {
		if !slices.Contains(s.problems, message) {
			s.failed = true
			s.problems = append(s.problems, message)
			s.printer.Problem(message)
		}
	}
}

func (s *session) reportUnknown() {
	for _, word := range s.unknown {
		s.failed = true
		s.printer.NotFound(word)
	}
	s.unknown = nil
}

func (s *session) progress(p bench.Progress) {
	// A test without steps is skipped, and callers want a SUM for every Running.
	if p.Done == 0 && p.Steps > 0 {
		s.printer.Running(p.Test)
		_ = s.out.Flush()
	}
}

func (s *session) tested(r *report.Report) {
	t := &r.Tests[len(r.Tests)-1]
	s.pending = s.pending[slices.Index(s.pending, t.Name)+1:]
	failures := newInventory(r).failures(t)
	s.failed = s.failed || len(failures) > 0
	s.printer.Result(t, failures)
	_ = s.out.Flush()
}

func (s *session) finish(err error) {
	if errors.Is(err, bench.ErrOtherRank) {
		return
	}
	if err != nil && !errors.Is(err, errNothingToRun) {
		s.reportProblems([]string{describe(err)})
	}
	s.printer.End(s.failed, s.pending)
}

// spellings gives what stands before an option's value on this command line, for each flag of gpubw's.
var spellings = map[string]string{
	"--pairs":    "--targetNumPairs ",
	"--size":     "--bufferSize ",
	"--samples":  "--testSamples ",
	"--devices":  "--pair ",
	"--simulate": simulateVariable + "=",
	"--fault":    faultVariable + "=",
}

// describe words an error. It names a refused option as this command line spells it.
func describe(err error) string {
	refused, ok := errors.AsType[*bench.OptionError](err)
	if !ok || spellings[refused.Flag] == "" {
		return err.Error()
	}
	return fmt.Sprintf("%s: %s", strings.TrimSpace(spellings[refused.Flag]+refused.Value), refused.Reason)
}
