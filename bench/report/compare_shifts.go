package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gpubw/bench/internal/spread"
)

// runToRun is the shift that two healthy runs may show however many cells they have. Clocks, temperature and the
// placing of memory move all of a run's cells together, so neither samples nor cells show it.
const runToRun = 0.02

// A cellGroup holds the cells of one shift: those of a test, of one size of a sweep, or all that are in one unit.
type cellGroup struct {
	test string
	// bytes is set in a sweep.
	bytes   int64
	unit    Unit
	changes []Change
	// noises holds each cell's own noise, which may be infinite.
	noises []float64
}

// bySize divides a sweep's cells by size, the smallest first, since rates at different sizes are not alike. It leaves
// out a group without cells.
func (g *cellGroup) bySize(isSweep bool) []*cellGroup {
	groups := map[int64]*cellGroup{}
	for i, change := range g.changes {
		var bytes int64
		if isSweep {
			bytes = change.Bytes
		}
		if groups[bytes] == nil {
			groups[bytes] = &cellGroup{test: g.test, bytes: bytes, unit: g.unit}
		}
		groups[bytes].changes = append(groups[bytes].changes, change)
		groups[bytes].noises = append(groups[bytes].noises, g.noises[i])
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *cellGroup) int { return cmp.Compare(a.bytes, b.bytes) })
}

func (g *cellGroup) medianOf(pick func(*Change) float64) float64 { return medianOrZero(g.each(pick)) }

func (g *cellGroup) each(pick func(*Change) float64) []float64 {
	values := make([]float64, len(g.changes))
	for i := range g.changes {
		values[i] = pick(&g.changes[i])
	}
	return values
}

// scatter is the variation of the cells' ratios. It is zero for one cell.
func (g *cellGroup) scatter() float64 {
	if len(g.changes) < 2 {
		return 0
	}
	return spread.Variation(g.each(func(c *Change) float64 { return c.New / c.Old }))
}

// addShifts works out the shift of each test, and then that of each unit that several tests are in.
func (c *comparer) addShifts() {
	var scatters []float64
	for _, g := range c.groups {
		if len(g.changes) > 1 {
			scatters = append(scatters, g.scatter())
		}
	}
	typicalScatter := medianOrZero(scatters)
	for _, g := range c.groups {
		shift := c.shiftOf(g, typicalScatter)
		shift.Cells = g.changes
		c.Shifts = append(c.Shifts, shift)
	}
	for _, unit := range []Unit{GBps, Nanoseconds} {
		all := &cellGroup{unit: unit}
		tests := 0
		for i, g := range c.groups {
			// A sweep counts with its largest size alone.
			hasLarger := i+1 < len(c.groups) && c.groups[i+1].test == g.test
			if g.unit == unit && !hasLarger {
				all.changes = append(all.changes, g.changes...)
				all.noises = append(all.noises, g.noises...)
				tests++
			}
		}
		if tests > 1 {
			c.Overall = append(c.Overall, c.shiftOf(all, typicalScatter))
		}
	}
}

// shiftOf takes each cell's ratio as one sample of the shift, so that cells of a single sample also count. As with
// samples, a few ratios can agree by chance, so their scatter is taken to be at least the typical one.
func (c *comparer) shiftOf(g *cellGroup, typicalScatter float64) Shift {
	relative := g.medianOf(func(c *Change) float64 { return c.Relative })
	fromCells := noiseHalfWidths * (1 + relative) * spread.HalfWidth(max(g.scatter(), typicalScatter), len(g.changes))
	// One broken link scatters the ratios widely, yet it does not make their median less sure than one cell is.
	noise := max(min(fromCells, medianOrZero(g.noises)), runToRun)
	kind := judgeChange(relative, runToRun, noise, g.unit)
	return Shift{
		Kind:      kind,
		Test:      g.test,
		Bytes:     g.bytes,
		Unit:      g.unit,
		Compared:  len(g.changes),
		Old:       g.medianOf(func(c *Change) float64 { return c.Old }),
		New:       g.medianOf(func(c *Change) float64 { return c.New }),
		Relative:  relative,
		Noise:     knownNoise(noise),
		Regressed: kind == ChangeWorse && math.Abs(relative) > c.Threshold+noise,
	}
}
