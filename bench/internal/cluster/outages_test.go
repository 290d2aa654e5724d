package cluster

import (
	"testing"
	"time"
)

func TestTakeSilentNode(t *testing.T) {
	three := map[int]string{0: "a", 1: "a", 2: "b", 3: "b", 4: "c"}
	for _, c := range []struct {
		name   string
		hosts  map[int]string
		silent []int
		want   string
	}{
		{name: "no outage", hosts: three},
		{name: "one node", hosts: three, silent: []int{2, 3}, want: "b"},
		{name: "all the others", hosts: three, silent: []int{2, 3, 4}, want: "a"},
		{name: "a rank beside rank 0", hosts: three, silent: []int{1}},
		{name: "either of two", hosts: map[int]string{0: "a", 1: "b"}, silent: []int{1}},
		{name: "two of four", hosts: map[int]string{0: "a", 1: "b", 2: "c", 3: "d"}, silent: []int{1, 2}},
	} {
		comm := &Comm{hosts: c.hosts, lastSign: map[int]time.Time{}}
		for _, rank := range c.silent {
			comm.lastSign[rank] = time.Now().Add(-leastOutage)
		}
		for rank := range c.hosts {
			comm.noteSign(rank)
		}
		got := comm.TakeSilentNode()
		again := comm.TakeSilentNode()
		if got != c.want || again != "" {
			t.Errorf("%s: got %q and then %q, want %q once", c.name, got, again, c.want)
		}
	}
}
