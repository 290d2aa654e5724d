package host

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gpubw/bench/internal/machine"
)

// A driver's buffer of 8 MiB at 0x1000000 may be in one mapping, in several, or in a part of one.
func TestResidenceOfADriversBuffer(t *testing.T) {
	const neighbours = "400000 default N5=9 kernelpagesize_kB=4\n%s\n3000000 default N5=9 kernelpagesize_kB=4\n"
	for name, c := range map[string]struct {
		lines string
		want  residence
	}{
		"several mappings": {
			lines: "1000000 default N0=512 kernelpagesize_kB=4\n1200000 default huge N1=3 kernelpagesize_kB=2048",
			want:  residence{0: 2 << 20, 1: 6 << 20},
		},
		"merged with one on its node": {lines: "800000 default N1=4096 kernelpagesize_kB=4", want: residence{1: 16 << 20}},
		"merged with one elsewhere":   {lines: "800000 default N0=2048 N1=2048 kernelpagesize_kB=4"},
		"no pages to be seen":         {lines: "1000000 default file=/dev/nvidiactl"},
	} {
		got := readResidence(strings.NewReader(fmt.Sprintf(neighbours, c.lines)), 0x1000000, 8<<20)
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestABufferCountsAsWholeOnlyIfItNearlyIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := residence(rapid.MapOfN(rapid.IntRange(0, 8), rapid.Int64Range(1, 1<<40), 1, 4).Draw(t, "bytes"))
		node, strayShare := r.mainNode()
		for other, bytes := range r {
			if bytes > r[*node] {
				t.Errorf("node %d has more than node %d", other, *node)
			}
		}
		isWhole := float64(r[*node]) > (1-leastStrayShare)*float64(r.total())
		if isWhole != (strayShare == 0) {
			t.Errorf("the stray share is %v", strayShare)
		}
	})
}

func FuzzKernelFiles(f *testing.F) {
	f.Add("2000-802000 rw-p 0 00:00 0\nSize: 8192 kB\nAnonHugePages: 6144 kB\nPrivate_Hugetlb: 0 kB\n")
	f.Add("2000 bind=static:0-1 anon=512 N0=48 N1=464 kernelpagesize_kB=4\n")
	f.Add("0-3,8,10-99999999999")
	f.Add("0::/../job\n4:cpu,memory:/a/b\n")
	f.Fuzz(func(t *testing.T, text string) {
		share, _ := hugePagesIn(smapsEntry(strings.NewReader(text), 0x2000))
		if share != nil && (*share < 0 || *share > 1) {
			t.Errorf("the huge share is %v", *share)
		}
		_, strayShare := readResidence(strings.NewReader(text), 0x2000, 2<<20).mainNode()
		if strayShare < 0 || strayShare >= 1 {
			t.Errorf("the stray share is %v", strayShare)
		}
		s := system(map[string]string{"proc/self/cgroup": text, "proc/self/numa_maps": text})
		if len(parseList(text)) > 1<<16 || len(s.policyNodes()) > 1<<16 || s.memoryLeftInGroups() != unlimited {
			t.Error("a list has no bound, or a limit came from nowhere")
		}
	})
}

// BenchmarkFirstTouch takes reserved pages if the system has some, and transparent ones otherwise.
func BenchmarkFirstTouch(b *testing.B) {
	const size = 512 << 20
	workers := This().Workers(machine.AnyNode)
	b.SetBytes(size)
	for b.Loop() {
		block, err := workers.Take(size, true)
		if err != nil {
			b.Fatal(err)
		}
		err = block.Free()
		if err != nil {
			b.Fatal(err)
		}
	}
}
