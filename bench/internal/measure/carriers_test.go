package measure

import (
	"fmt"
	"testing"
)

func TestAttribution(t *testing.T) {
	const gb = 1e9
	alone := []load{{bytes: gb, messages: 1000}}
	rails := []load{
		{bytes: gb, messages: 16, beside: []string{"ib0"}}, {bytes: gb, messages: 16, beside: []string{"ib1"}},
	}
	striped := load{bytes: gb, messages: 16, beside: []string{"ib0", "ib1"}}
	for name, c := range map[string]struct {
		loads   []load
		counted map[string]int64
		want    string
	}{
		"one NIC":             {alone, map[string]int64{"ib0": 1.04 * gb, "eth0": 5000}, "[[ib0]]"},
		"striped":             {alone, map[string]int64{"ib0": 0.52 * gb, "ib1": 0.51 * gb}, "[[ib0 ib1]]"},
		"lazy counters":       {alone, map[string]int64{"eth0": 0.4 * gb}, "[[]]"},
		"a counter wrapped":   {alone, map[string]int64{"ib0": -3 * gb}, "[[]]"},
		"two could have it":   {alone, map[string]int64{"ib0": 1.02 * gb, "eth0": 1.01 * gb}, "[[]]"},
		"other traffic":       {alone, map[string]int64{"ib0": 1.02 * gb, "eth0": 9 * gb}, "[[]]"},
		"mostly headers":      {[]load{{bytes: 8000, messages: 1000}}, map[string]int64{"eth0": 96000}, "[[eth0]]"},
		"each its own":        {rails, map[string]int64{"ib0": 1.03 * gb, "ib1": 1.03 * gb}, "[[ib0] [ib1]]"},
		"a neighbour's":       {rails, map[string]int64{"ib0": 2.06 * gb}, "[[ib0] [ib0]]"},
		"both fell back":      {rails, map[string]int64{"ib0": 0, "eth0": 2.1 * gb}, "[[eth0] [eth0]]"},
		"over IP":             {rails, map[string]int64{"ib0": 0.01 * gb, "ib0/ip": gb, "ib1/ip": gb}, "[[ib0/ip] [ib1/ip]]"},
		"a whole set":         {[]load{striped}, map[string]int64{"ib0": 0.51 * gb, "ib1": 0.51 * gb}, "[[ib0 ib1]]"},
		"one of a set":        {[]load{striped}, map[string]int64{"ib0": 0.01 * gb, "ib1": 1.02 * gb}, "[[ib1]]"},
		"a shared set":        {[]load{striped, striped}, map[string]int64{"ib0": gb, "ib1": gb}, "[[ib0 ib1] [ib0 ib1]]"},
		"two over two others": {rails, map[string]int64{"ib2": gb, "ib3": gb}, "[[] []]"},
	} {
		got := fmt.Sprint(attribute(c.loads, c.counted))
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
