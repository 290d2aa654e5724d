package words

import (
	"math"
	"strconv"
	"testing"

	"github.com/dustin/go-humanize"
	"pgregory.net/rapid"

	"gpubw/cmd/gpubw/internal/render/rendertest"
)

func TestAFigureIsWithinHalfAPercent(t *testing.T) {
	rendertest.Check(t, func(t *rapid.T) {
		v := rapid.Float64Range(1e-7, 1e6).Draw(t, "value")
		read, err := strconv.ParseFloat(Figure(v), 64)
		if err != nil || math.Abs(read/v-1) > 0.005 {
			t.Fatalf("%g is written as %s", v, Figure(v))
		}
	})
}

func TestASizeIsExact(t *testing.T) {
	units := rapid.SampledFrom([]int64{1, 1 << 10, 1 << 20, 1e6, 1 << 30, 1e9})
	rendertest.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 5000).Draw(t, "count") * units.Draw(t, "unit")
		read, err := humanize.ParseBytes(Size(size))
		if err != nil || read != uint64(size) {
			t.Fatalf("%d is written as %s", size, Size(size))
		}
	})
}

func TestAShareNeverRoundsToNoneOrAll(t *testing.T) {
	for share, want := range map[float64]string{
		0: "0%", 0.001: "<1%", 0.876: "88%", 0.999: "99%", 1: "100%", 1.001: "101%", 1.5: "150%",
	} {
		got := Percent(share)
		if got != want {
			t.Errorf("%g is %s, want %s", share, got, want)
		}
	}
}
