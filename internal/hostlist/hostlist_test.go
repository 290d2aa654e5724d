package hostlist

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestCondense(t *testing.T) {
	for names, want := range map[string]string{
		"a1 a2 a3 a7 b":   "a[1-3,7] b",
		"a a1":            "a a1",
		"n08 n09 n10 n12": "n[08-10,12]",
		"n9 n10 n011":     "n[9-10,011]",
		"a/gpu0 a/gpu1":   "a/gpu[0-1]",
	} {
		got := Condense(strings.Fields(names))
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s is %q, want %s", names, got, want)
		}
	}
}

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"a":                    "a",
		"b,a":                  "b a",
		"gpu[08-10,3],login":   "gpu08 gpu09 gpu10 gpu3 login",
		"n[9-10]":              "n9 n10",
		"r[1-2]n[01-02]":       "r1n01 r1n02 r2n01 r2n02",
		"n[1-2]-ib,10.0.0.[7]": "n1-ib n2-ib 10.0.0.7",
	} {
		got, err := Expand(list)
		if err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s is %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestExpandNamesWhatIsWrong(t *testing.T) {
	for list, want := range map[string]string{
		"":                      "a name is missing",
		"a,":                    "a name is missing",
		"a,,b":                  `a name is missing at ",b"`,
		"a b":                   `a space or an unmatched bracket at " b"`,
		"n[1-2":                 `unmatched bracket at "[1-2"`,
		"n1]":                   `unmatched bracket at "]"`,
		"n[]":                   `"" is neither a number`,
		"n[4-1]":                `"4-1" is neither`,
		"n[a-c]":                `"a-c" is neither`,
		"n[1-9999999999]":       "more than 131072 names",
		"[1-999][1-999]":        "more than 131072 names",
		"a[1-99999],b[1-99999]": "more than 131072 names",
	} {
		_, err := Expand(list)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", list, err, want)
		}
	}
}

func wantRoundTrip(t *testing.T, names []string) {
	t.Helper()
	list := strings.Join(Condense(names), ",")
	got, err := Expand(list)
	if err != nil || !slices.Equal(distinct(got), distinct(names)) {
		t.Errorf("%q is written as %s, and read as %q, %v", names, list, got, err)
	}
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func TestExpandUndoesCondense(t *testing.T) {
	prefixes := []string{"n", "n0", "n00", "r1-n"}
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		names := []string{"n"}
		for range r.IntN(6) {
			prefix := prefixes[r.IntN(len(prefixes))]
			first := r.IntN(110)
			for i := range 1 + r.IntN(12) {
				names = append(names, prefix+strconv.Itoa(first+i))
			}
		}
		wantRoundTrip(t, names)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("gpu[08-10,3],login")
	f.Add("r[1-2]n[01-02]-ib")
	f.Add("n[1")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil {
			return
		}
		if len(names) == 0 || len(names) > mostNames {
			t.Fatalf("%d names", len(names))
		}
		fitsANumber := func(name string) bool { return len(name) < 19 }
		if fitsANumber(slices.MaxFunc(names, func(a, b string) int { return len(a) - len(b) })) {
			wantRoundTrip(t, names)
		}
	})
}
