// Package nvbw stands in for NVIDIA's nvbandwidth: it takes that program's arguments, has gpubw's engine measure, and
// prints through package dialect.
//
// It gives no verdicts, since its callers apply their own thresholds. It tells them only of what could not be
// measured. A failure belongs to one test, a problem to the whole run, and either makes the exit code 1.
package nvbw

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"

	"gpubw/bench"
	"gpubw/cmd/gpubw/internal/nvbw/dialect"
)

// Catalogue returns gpubw's tests, as package dialect needs them to print and to read.
var Catalogue = sync.OnceValue(func() *dialect.Catalogue {
	var entries []dialect.Entry
	for _, info := range offered() {
		entries = append(entries, dialect.Entry{Test: info.Describe(), Engine: info.Engine, Layout: info.Layout})
	}
	return dialect.NewCatalogue(entries)
})

// Main runs nvbandwidth's command line and returns the exit code.
func Main(ctx context.Context, words []string, stdout, stderr io.Writer) int {
	a, err := parseArgs(words)
	out := bufio.NewWriter(stdout)
	s := session{args: a, printer: dialect.NewPrinter(a.style, out, stderr), out: out, launched: bench.Launched()}
	switch {
	case bench.Rank() != 0 && (err != nil || a.help || a.version || a.list):
		// Rank 0 answers. A launcher would kill it, unheard, if another rank exited 1 first.
	case err != nil:
		s.finish(fmt.Errorf("%w (--help lists the options)", err))
	case a.help:
		printHelp(out)
	case a.version:
		dialect.PrintVersion(out, bench.Version)
	case a.list:
		printList(out, s.launched)
	default:
		s.finish(s.run(ctx))
	}
	if err := out.Flush(); err != nil {
		fmt.Fprintf(stderr, "ERROR: %v\n", err)
		return 1
	}
	if s.failed {
		return 1
	}
	return 0
}
