package bench_test

import (
	"fmt"
	"testing"

	"gpubw/bench/internal/verdict"
)

// BenchmarkJudge shows how the time and the memory of judging grow with a report.
func BenchmarkJudge(b *testing.B) {
	for _, badPercent := range []int{0, 75} {
		for _, nodes := range []int{8, 80} {
			b.Run(fmt.Sprintf("bad=%d%%/nodes=%d", badPercent, nodes), func(b *testing.B) {
				o := simulated(fmt.Sprint("hgx-h100:", nodes))
				for node := range nodes * badPercent / 100 {
					o.Faults = append(o.Faults, fmt.Sprintf("nic-slow:node=%d,factor=0.1", node))
				}
				r := check(b, o)
				cells := 0
				for _, t := range r.Tests {
					cells += len(t.Cells)
				}
				b.ReportAllocs()
				for b.Loop() {
					verdict.Judge(r)
				}
				b.ReportMetric(float64(cells), "cells")
			})
		}
	}
}
