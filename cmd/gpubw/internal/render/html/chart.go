package html

import (
	"fmt"
	"math"
	"strings"

	"gpubw/cmd/gpubw/internal/render/table"
	"gpubw/cmd/gpubw/internal/render/words"
)

// A chart is an SVG picture of values against two axes. Every chart of a page is built with it, and drawn by the one
// template. Its methods take values, and place them. Each takes a class of the style sheet, which gives the look.
type chart struct {
	frame
	// About describes it for those who cannot see it.
	About string
	// Shapes lie under Labels, and each is drawn over those before it.
	Shapes []shape
	Labels []label
	x, y   axis
}

// A frame is the size of a chart's plotting area and of the margins around it, in the units of its viewBox.
type frame struct {
	Class                    string
	width, height, left, top float64
}

// The margins that every frame has, and the room that a letter of a label takes.
const (
	rightMargin  = 40
	bottomMargin = 22
	letterWidth  = 7
	lineHeight   = 12
)

type shape struct{ Class, Path, Tip string }

type label struct {
	Class, Text string
	X, Y        float64
}

// An axis runs from one value to another, which is never the same.
type axis struct {
	from, to float64
	ticks    []tick
}

// A tick is a labelled value of an axis.
type tick struct {
	at    float64
	label table.Phrase
}

// A point is a pair of values. In a line, a y of zero stands for no reading.
type point struct{ x, y float64 }

// valueAxis has a round label every few steps.
func valueAxis(from, to, steps float64) axis {
	a := axis{from: from, to: max(to, from+1e-9)}
	least := (a.to - from) / steps
	powerOfTen := math.Pow(10, math.Floor(math.Log10(least)))
	step := 10 * powerOfTen
	for _, factor := range []float64{5, 2, 1} {
		if factor*powerOfTen >= least {
			step = factor * powerOfTen
		}
	}
	for i := range int(steps) + 1 {
		at := (math.Ceil(from/step) + float64(i)) * step
		if at <= a.to {
			a.ticks = append(a.ticks, tick{at: at, label: table.Plain(fmt.Sprintf("%.6g", at))})
		}
	}
	return a
}

func newChart(f frame, title, about string, x, y axis) *chart {
	c := &chart{frame: f, About: about, x: x, y: y}
	c.Labels = append(c.Labels, label{Class: "title", Text: title, X: 4 - f.left, Y: 8 - f.top})
	for _, t := range x.ticks {
		c.segment("rule", point{x: t.at, y: y.from}, point{x: t.at, y: y.to})
		c.Labels = append(c.Labels, label{Class: "middle", Text: t.label.Text, X: c.across(t.at), Y: f.height + lineHeight})
	}
	for _, t := range y.ticks {
		c.segment("rule", point{x: x.from, y: t.at}, point{x: x.to, y: t.at})
		text := t.label.Text + t.label.Mark
		c.Labels = append(c.Labels, label{Class: "end " + string(t.label.Tone), Text: text, X: -8, Y: c.down(t.at)})
	}
	return c
}

// ViewBox takes in the margins.
func (f frame) ViewBox() string {
	return fmt.Sprintf("%g %g %g %g", -f.left, -f.top, f.left+f.width+rightMargin, f.top+f.height+bottomMargin)
}

func (c *chart) across(x float64) float64 {
	return toTenths(c.width * (x - c.x.from) / (c.x.to - c.x.from))
}

func (c *chart) down(y float64) float64 {
	return toTenths(c.height * (c.y.to - y) / (c.y.to - c.y.from))
}

func toTenths(v float64) float64 { return math.Round(10*v) / 10 }

// move writes a point in a path's notation, after a command such as M or L.
func (c *chart) move(command string, p point) string {
	return fmt.Sprintf("%s%g %g", command, c.across(p.x), c.down(p.y))
}

func (c *chart) add(class, path, tip string) {
	c.Shapes = append(c.Shapes, shape{Class: class, Path: path, Tip: tip})
}

func (c *chart) segment(class string, from, to point) {
	c.add(class, c.move("M", from)+c.move("L", to), "")
}

// dots are as large as their class makes a stroke wide.
func (c *chart) dots(class, tip string, points ...point) {
	var path strings.Builder
	for _, p := range points {
		path.WriteString(c.move("M", p) + "h0")
	}
	c.add("dot "+class, path.String(), tip)
}

// line joins points, and breaks where there was no reading. It leaves out those within a level stretch.
func (c *chart) line(class, tip string, points []point) {
	var path strings.Builder
	level := func(i int) float64 { return math.Round(c.down(points[i].y)) }
	for i, p := range points {
		starts := i == 0 || points[i-1].y == 0
		ends := i == len(points)-1 || points[i+1].y == 0
		switch {
		case p.y == 0:
		case starts:
			// A stretch of no length still shows, as a dot.
			path.WriteString(c.move("M", p) + "h0")
		case ends || level(i-1) != level(i) || level(i+1) != level(i):
			path.WriteString(c.move("L", p))
		}
	}
	c.add("line "+class, path.String(), tip)
}

// area fills an outline.
func (c *chart) area(class, tip string, outline ...point) {
	path := c.move("M", outline[0])
	for _, p := range outline[1:] {
		path += c.move("L", p)
	}
	c.add("area "+class, path+"Z", tip)
}

// name writes text beside a point: before it where there is room, and otherwise after it. It leaves out a name that
// the chart has already, or that would lie over another.
func (c *chart) name(text table.Phrase, p point) {
	const gap = 8
	width := float64(letterWidth * words.Width(text.Text))
	l := label{Class: "name " + string(text.Tone), Text: text.Text, X: c.across(p.x) - gap - width, Y: c.down(p.y)}
	if l.X < 0 {
		l.X = c.across(p.x) + gap
	}
	for _, other := range c.Labels {
		overlaps := math.Abs(other.X-l.X) < width && math.Abs(other.Y-l.Y) < lineHeight
		if strings.HasPrefix(other.Class, "name") && (overlaps || other.Text == l.Text) {
			return
		}
	}
	l.X = toTenths(l.X)
	c.Labels = append(c.Labels, l)
}
