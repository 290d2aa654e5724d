package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkJobStart reports the time from the start of the last of 64 processes to the end of their job. The job is
// refused in its first step, so that is a little more than the time up to that step.
func BenchmarkJobStart(b *testing.B) {
	const size = 64
	for name, c := range map[string]struct {
		last int
		// lead is how long before the last the others start.
		lead time.Duration
	}{
		"at-once":      {last: size - 1},
		"rank-63-late": {last: size - 1, lead: 10 * time.Second},
		"rank-0-late":  {last: 0, lead: 10 * time.Second},
	} {
		b.Run(name, func(b *testing.B) {
			var total time.Duration
			for b.Loop() {
				shared := meeting()
				startOne := func(rank int) *process {
					return startRank(b, shared, fmt.Sprintf("RANK=%d WORLD_SIZE=%d gpubw -t nonsense", rank, size))
				}
				var ranks []*process
				for i := 1; i < size; i++ {
					ranks = append(ranks, startOne((c.last+i)%size))
				}
				time.Sleep(c.lead)
				began := time.Now()
				for _, p := range append(ranks, startOne(c.last)) {
					p.wantExit(2, "")
				}
				total += time.Since(began)
			}
			b.ReportMetric(total.Seconds()/float64(b.N), "s/job")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkJobCheck reports the wall time of a simulated check across 8 processes, with its launcher.
func BenchmarkJobCheck(b *testing.B) {
	for _, machine := range []string{"hgx-h100:8", "gb200:2"} {
		for _, family := range []string{"openmpi", "mpich", overTCP} {
			// With the network, MPI would have two more tests to run.
			for name, flags := range map[string]string{"whole": "", "no-network": " --no-network"} {
				b.Run(machine+"/"+name+"/"+family, func(b *testing.B) {
					for b.Loop() {
						launch(b, family, "-n 8 gpubw check --simulate "+machine+flags).wantExit(0, "")
					}
				})
			}
		}
	}
}

// cpuTime returns how long the threads of a process have run.
func cpuTime(pid string) time.Duration {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
	var total time.Duration
	for _, path := range threads {
		text, _ := os.ReadFile(path)
		first, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(first, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// BenchmarkIdleRank reports the share of a core that a rank takes while it waits.
func BenchmarkIdleRank(b *testing.B) {
	watch := func(b *testing.B, p *process) {
		pid := strconv.Itoa(p.Process.Pid)
		time.Sleep(2 * time.Second)
		before := cpuTime(pid)
		for b.Loop() {
			time.Sleep(5 * time.Second)
		}
		b.ReportMetric(100*float64(cpuTime(pid)-before)/float64(b.Elapsed()), "%core")
		b.ReportMetric(0, "ns/op")
	}
	const job = " WORLD_SIZE=2 gpubw --simulate gb200:2 -t 32,multinode* -b 4KiB..1GiB -i 200 --timeout 1h -o r.json"
	for name, rank := range map[string]string{"for-rank-0": "1", "for-the-others": "0"} {
		b.Run(name, func(b *testing.B) { watch(b, startRank(b, meeting(), "RANK="+rank+job)) })
	}
	for name, waiting := range map[string]int{"as-root": 0, "as-member": 1} {
		b.Run(name, func(b *testing.B) {
			shared := meeting()
			ranks := []*process{startRank(b, shared, "RANK=0"+job), startRank(b, shared, "RANK=1"+job)}
			ranks[0].waitForFile("r.json", "host_device_latency_sm")
			stalled := ranks[1-waiting].Process
			if err := stalled.Signal(syscall.SIGSTOP); err != nil {
				b.Fatal(err)
			}
			watch(b, ranks[waiting])
			_ = stalled.Kill()
		})
	}
}
