package text

import (
	"io"

	"gpubw/cmd/gpubw/internal/render/table"
	"gpubw/cmd/gpubw/internal/render/view"
)

// WriteComparison writes what changed between two reports. The findings come first. Of the cells the worst come last,
// so that they stay on the screen with the outcome.
func WriteComparison(w io.Writer, c *view.Comparison, style Style) error {
	p := newPrinter(w, style)
	p.paragraphs(0, c.Notices())
	for _, section := range c.FindingSections() {
		p.paragraph(0, section.Title)
		p.paragraphs(2, section.Lines)
		p.blank()
	}
	p.paragraph(0, table.Strong.Phrase(c.Rule()))
	p.paragraphs(0, c.Remarks())
	if len(c.Shifts) > 0 {
		p.blank()
		p.table(0, c.ShiftTable())
		p.paragraph(0, table.Faint.Phrase(view.ShiftLegend))
	}
	for _, section := range c.Sections() {
		p.changeSection(section)
	}
	outcome, summary := c.Outcome()
	outcome.Text += ":"
	p.blank()
	p.paragraph(0, outcome, table.Plain(summary))
	return p.out.Flush()
}

func (p *printer) changeSection(section view.ChangeSection) {
	p.blank()
	p.paragraph(0, section.Title, table.Plain(section.Count))
	for _, test := range section.Tests {
		p.paragraph(2, table.Strong.Phrase(test.Name))
		p.table(4, test.Table)
	}
	for _, group := range section.Reasons {
		indent := 2
		if group.Reason != "" {
			p.plain(2, group.Reason)
			indent = 4
		}
		p.facts(indent, group.Facts)
	}
	p.paragraphs(2, section.Closing)
}
