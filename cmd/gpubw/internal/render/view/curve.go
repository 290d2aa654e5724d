package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpubw/bench/report"
	"gpubw/cmd/gpubw/internal/render/quantity"
	"gpubw/cmd/gpubw/internal/render/words"
)

// A Curve is a sweep's figure at each size, smallest first.
type Curve []CurvePoint

// A CurvePoint is the median over a sweep's paths at one size.
type CurvePoint struct {
	Bytes int64
	Value float64
}

// Curve leaves out the sizes that have no figure.
func (t *Test) Curve() Curve {
	var curve Curve
	for _, size := range t.Sizes() {
		values := quantity.Collect(size.Items, quantity.Value)
		if len(values) > 0 {
			curve = append(curve, CurvePoint{Bytes: size.Key, Value: values.Quantile(quantity.Median)})
		}
	}
	return curve
}

// Peak is the highest figure. The curve must have a point.
func (c Curve) Peak() float64 {
	return slices.MaxFunc(c, func(a, b CurvePoint) int { return cmp.Compare(a.Value, b.Value) }).Value
}

// The shares of its peak by which a curve of rates is described.
const (
	HalfOfPeak = 0.5
	MostOfPeak = 0.9
)

// A Crossing is where a curve first reaches a rate.
type Crossing struct {
	// Below is the last size under the rate, or zero if there is none. Above is the next size.
	Below, Above int64
	// Estimate lies between the two. It is zero where they are too far apart, or where there is no size below.
	Estimate int64
}

// Reaches finds where a curve of rates first reaches a share of its peak.
func (c Curve) Reaches(share float64) Crossing {
	// widestStep is the largest ratio of two sizes between which the curve's shape is assumed.
	const widestStep = 4
	rate := share * c.Peak()
	i := slices.IndexFunc(c, func(p CurvePoint) bool { return p.Value >= rate })
	if i == 0 {
		return Crossing{Above: c[0].Bytes}
	}
	below := c[i-1]
	above := c[i]
	crossing := Crossing{Below: below.Bytes, Above: above.Bytes}
	if above.Bytes <= widestStep*below.Bytes {
		// Where a copy takes a fixed time and a time for each byte, 1/rate is linear in 1/size.
		along := (1/below.Value - 1/rate) / (1/below.Value - 1/above.Value)
		crossing.Estimate = int64(math.Round(1 / ((1-along)/float64(below.Bytes) + along/float64(above.Bytes))))
	}
	return crossing
}

// String words the crossing so that it can follow "at".
func (c Crossing) String() string {
	switch {
	case c.Estimate > 0:
		return "about " + words.Capacity(c.Estimate)
	case c.Below == 0:
		return words.Size(c.Above) + " or less"
	}
	return "a size between " + words.Size(c.Below) + " and " + words.Size(c.Above)
}

// StillRising is true of a curve whose last step gains so much that a larger size would be faster yet.
func (c Curve) StillRising() bool {
	const leastGain = 1.05
	last := len(c) - 1
	return last > 0 && c[last].Value > leastGain*c[:last].Peak()
}

// HasRateCurve is true of a sweep whose curve can be described by its peak. A figure of unknown size, as
// nvbandwidth's are, has no place on such a curve.
func (t *Test) HasRateCurve() bool {
	if !t.Sweep || t.Unit != report.GBps {
		return false
	}
	curve := t.Curve()
	return curve[0].Bytes > 0 && curve.Peak() > 0
}

// curveInBrief says where a sweep reaches half and 90 % of its peak.
func (t *Test) curveInBrief() string {
	if !t.HasRateCurve() {
		return ""
	}
	curve := t.Curve()
	subject := "the rate"
	if len(t.Paths()) > 1 {
		subject = "the median"
	}
	text := fmt.Sprintf("%s peaks at %s, and reaches half of that at %s and 90%% at %s",
		subject, t.WithUnit(curve.Peak()), curve.Reaches(HalfOfPeak), curve.Reaches(MostOfPeak))
	if curve.StillRising() {
		text += "; it still rises at " + words.Size(curve[len(curve)-1].Bytes) + ", so the true peak may be higher"
	}
	return text
}
