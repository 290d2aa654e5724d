package session

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"gpubw/bench/internal/cluster"
	"gpubw/bench/internal/machine/hardware"
	"gpubw/bench/report"
	"gpubw/internal/testenv"
)

// These tests present one GPU as two devices, to run the real gates, clocks,
// mappings and verification between devices. Their rates are no link's, and are not shown.

func runTwins(t *testing.T, transport cluster.Transport) *report.Report {
	// The driver copies between two contexts of one GPU, but their kernels see each other's memory only through a mapping.
	tests := []string{"2", "4", "5", "7", "10", "12", "15"}
	if transport.Size() > 1 {
		tests = append(tests, "20", "23", "33", "35", "40", "43", "47", "device_to_device_*_tma")
	} else {
		// Test 6 then needs the peer access that the staged copies gave up.
		tests = append(tests, "*_staged_*", "6")
	}
	c := config(t, tests...)
	c.Request.Sizes = []int64{4<<20 + 3}
	c.Settings.Samples = 3
	c.Settings.Seed = uint64(os.Getpid())
	m := hardware.New(t.Context(), hardware.Config{Timeout: timeout, Twins: true})
	comm := cluster.New(transport, cluster.Settings{Timeout: timeout, Now: m.Now})
	defer comm.Close()
	r, err := RunRank(comm, m, c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func allVerified(t *testing.T, r *report.Report) {
	for _, test := range r.Tests {
		lacksTMA := test.Status == report.Skipped && test.Cells[0].Engine == report.EngineTMA
		unverified := slices.ContainsFunc(test.Cells, func(c report.Cell) bool { return !c.Verified || c.Value <= 0 })
		if !lacksTMA && (len(test.Cells) != 2 || unverified) {
			t.Errorf("%s: %s", test.Name, test.Reason)
		}
	}
	for _, f := range r.Findings {
		if f.Code == report.CodeCleanup || f.Code == report.CodeUngated {
			t.Error(f.Message)
		}
	}
}

func TestHardwareTwinsInOneProcess(t *testing.T) {
	testenv.WantsGPU(t)
	allVerified(t, runTwins(t, cluster.InProcess(1)[0]))
}

// pipes joins two processes, so that the GPU's machine needs no MPI.
type pipes struct {
	rank int
	in   io.Reader
	mu   sync.Mutex
	out  *gob.Encoder
}

func (p *pipes) Rank() int { return p.rank }
func (p *pipes) Size() int { return 2 }

func (p *pipes) Send(_ []int, frame []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.out.Encode(frame)
}

func (p *pipes) Listen(deliver func([]byte)) {
	var queue cluster.Queue[[]byte]
	queue.Listen(deliver)
	go func() {
		for in := gob.NewDecoder(p.in); ; {
			var frame []byte
			if in.Decode(&frame) != nil {
				return
			}
			queue.Put(frame)
		}
	}()
}

func TestHardwareTwinsInTwoProcesses(t *testing.T) {
	testenv.WantsGPU(t)
	const second = "GPUBW_TEST_SECOND_RANK"
	if os.Getenv(second) != "" {
		runTwins(t, &pipes{rank: 1, in: os.Stdin, out: gob.NewEncoder(os.NewFile(3, "frames"))})
		return
	}
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	to, err1 := other.StdinPipe()
	from, theirs, err2 := os.Pipe()
	other.Env = append(os.Environ(), second+"=1")
	other.ExtraFiles = []*os.File{theirs}
	other.Stdout = t.Output()
	other.Stderr = os.Stderr
	if err := errors.Join(err1, err2, other.Start()); err != nil {
		t.Fatal(err)
	}
	r := runTwins(t, &pipes{in: from, out: gob.NewEncoder(to)})
	if err := other.Wait(); err != nil || r.Nodes[0].GPUs[1].Rank != 1 {
		t.Errorf("the second rank: %v", err)
	}
	allVerified(t, r)
}
