package bench_test

import (
	"errors"
	"testing"

	"gpubw/bench"
)

func FuzzParseMin(f *testing.F) {
	for _, term := range []string{"0=50", "h2d=1e-3", "device_local_copy=1.5GB/s", "=", "[=1", "0=Inf", "0=1=2"} {
		f.Add(term)
	}
	f.Fuzz(func(t *testing.T, term string) {
		rates, err := bench.ParseMin([]string{term})
		if errors.Is(err, bench.ErrUsage) == (len(rates) > 0) {
			t.Fatalf("it gives %v and %v", rates, err)
		}
		for test, rate := range rates {
			if !(rate > 0 && rate <= 1e6) {
				t.Errorf("%s has the rate %g", test, rate)
			}
		}
	})
}
