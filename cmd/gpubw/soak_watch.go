package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"gpubw/bench"
	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/view"
	"gpubw/cmd/gpubw/internal/render/words"
)

// saveInterval keeps the files under a minute old, even if a measurement then waits out the usual --timeout.
const saveInterval = 20 * time.Second

// A soakWatch tells of a soak while it runs, and saves what it has found so far.
type soakWatch struct {
	stderr   io.Writer
	bar      *progressBar
	duration time.Duration
	// announced holds the findings that have had their line.
	announced map[string]bool

	save    func(*report.Report) error
	now     func() time.Time
	savedAt time.Time
	// cannotSave is true while the latest attempt has failed.
	cannotSave bool
}

func newSoakWatch(stderr io.Writer, duration time.Duration, save func(*report.Report) error) *soakWatch {
	return &soakWatch{
		stderr:    stderr,
		bar:       newProgressBar(stderr),
		duration:  duration,
		announced: map[string]bool{},
		save:      save,
		now:       time.Now,
	}
}

func (w *soakWatch) update(p bench.SoakProgress) {
	news := w.takeNew(p.Findings)
	// Saving comes first: whoever reads of a finding may end the process, and a full pipe blocks the write.
	if len(news) > 0 || w.now().Sub(w.savedAt) >= saveInterval {
		w.savedAt = w.now()
		w.noteSaving(w.save(p.Report()))
	}
	for _, f := range news {
		w.println(view.Announcement(f))
	}
	if w.bar.width > 0 && time.Since(w.bar.drawnAt) >= redrawInterval {
		done := 1 - p.Left.Seconds()/w.duration.Seconds()
		w.bar.draw(int(done*barColumns), words.Printable(view.SoakStatus(p.Left, p.Findings)))
	}
}

// takeNew returns the findings that have not had their line.
func (w *soakWatch) takeNew(findings []report.Finding) []report.Finding {
	var news []report.Finding
	for _, f := range findings {
		// One line is enough for a note, which a cluster may have on every node.
		key := f.Code
		if f.Severity != report.SeverityInfo {
			key = fmt.Sprintf("%q %q %q", f.Code, f.Severity, f.Where)
		}
		if !w.announced[key] {
			w.announced[key] = true
			news = append(news, f)
		}
	}
	return news
}

// noteSaving tells when saving starts to fail, and when it works again.
func (w *soakWatch) noteSaving(err error) {
	switch {
	case err != nil && !w.cannotSave:
		for line := range strings.Lines(err.Error()) {
			w.println(strings.TrimSpace(line) + "; the soak goes on, and will try again")
		}
	case err == nil && w.cannotSave:
		w.println("the output files are up to date again")
	}
	w.cannotSave = err != nil
}

func (w *soakWatch) println(line string) {
	w.bar.clear()
	fmt.Fprintln(w.stderr, "gpubw:", words.Printable(line))
}
