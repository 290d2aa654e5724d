package tcp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

func TestRanksStartInAnyOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}} {
		ranks := newRanks(t, 3, patient)
		var waits []func() []outcome
		for _, i := range order {
			waits = append(waits, start(t.Context(), t, ranks[i]))
			time.Sleep(50 * time.Millisecond)
		}
		for i, wait := range waits {
			job := wantJobs(t, wait())[0]
			if job.Rank() != order[i] || job.Size() != 3 {
				t.Errorf("rank %d is %d of %d", order[i], job.Rank(), job.Size())
			}
		}
		again, err := net.Listen("tcp", ranks[0].address())
		if err != nil {
			t.Fatal("the port is still open:", err)
		}
		again.Close()
	}
}

func TestEveryRankHearsWhyThereIsNoJob(t *testing.T) {
	for want, alter := range map[string]func([]rank) []rank{
		"rank 2 did not join rank 0 at 127.0.0.1": func(r []rank) []rank { return slices.Delete(r, 2, 3) },
		"within 2s, and no rank came from n[2-3]": func(r []rank) []rank {
			r[0].Meeting.Nodes = []string{"n0", "n1", "n2", "n3"}
			return r[:2]
		},
		"rank 1 came twice, from n": func(r []rank) []rank {
			r[2].Rank = 1
			return r
		},
		"rank 3 on n3 runs gpubw 2, and rank 0 runs 1": func(r []rank) []rank {
			r[3].version = "2"
			return r
		},
		"rank 1 on n1 is one of 2 ranks, and rank 0 one of 4": func(r []rank) []rank {
			r[1].Size = 2
			return r[:2]
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			for _, o := range start(t.Context(), t, alter(newRanks(t, 4, impatient))...)() {
				wantError(t, o, want)
			}
		})
	}
}

func TestBothEndsNameAWrongSecret(t *testing.T) {
	for name, alter := range map[string]func(rank){
		"another secret": func(r rank) { r.Meeting.Secret += "!" },
		"another job":    func(r rank) { r.Meeting.Job = "8.0" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ranks := newRanks(t, 3, impatient)
			alter(ranks[2])
			outcomes := start(t.Context(), t, ranks...)()
			for _, o := range outcomes[:2] {
				wantError(t, o, "rank 2 did not join", "a process at 127.0.0.1 called, but it has another GPUBW_JOB_SECRET")
			}
			wantError(t, outcomes[2], "rank 2 on n2 could not join rank 0", "it has another GPUBW_JOB_SECRET")
		})
	}
}

func TestRankZeroNeverComes(t *testing.T) {
	t.Parallel()
	o := start(t.Context(), t, newRanks(t, 2, impatient)[1])()[0]
	wantError(t, o, "rank 1 on n1 could not join rank 0 at 127.0.0.1:", "within 2s", "refused")
	if !errors.Is(o.err, ErrNoAnswer) {
		t.Error("it is not ErrNoAnswer")
	}
}

func TestAnotherProgramHasThePort(t *testing.T) {
	t.Parallel()
	ranks := newRanks(t, 2, impatient)
	other, err := net.Listen("tcp", ranks[0].address())
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	outcomes := start(t.Context(), t, ranks...)()
	wantError(t, outcomes[0], "rank 0 on n0 cannot open port", "GPUBW_JOB_PORT")
	wantError(t, outcomes[1], "another program has that port")
}

func TestAnInterruptEndsTheWait(t *testing.T) {
	ranks := newRanks(t, 2, time.Hour)
	ctx, interrupt := context.WithCancel(t.Context())
	wait := start(ctx, t, ranks[0], newRanks(t, 2, time.Hour)[1])
	dial(t, ranks[0])
	interrupt()
	wantError(t, wait()[0], "rank 1 did not join", "before it was interrupted")
	wantError(t, wait()[1], "could not join rank 0")
}

// wantDropped wants rank 0 to hang up on a connection.
func wantDropped(t *testing.T, conn net.Conn, within time.Duration) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(within))
	_, err := io.Copy(io.Discard, conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection is still open")
	}
}

// trusting returns the configuration of a caller that has a secret, and does not check rank 0's.
func trusting(t *testing.T, secret string) *tls.Config {
	config, err := newTLSConfig(secret, "")
	if err != nil {
		t.Fatal(err)
	}
	config.VerifyConnection = nil
	return config
}

func TestStrangersAreDropped(t *testing.T) {
	ranks := newRanks(t, 2, patient)
	first := start(t.Context(), t, ranks[0])
	var asRankOne bytes.Buffer
	_ = newMessage(kindGreeting, greeting{Version: "1", Rank: 1, Size: 2}).write(&asRankOne)
	const hugeGreeting = "\x01\x00\x00\x01\x00\x00\x00\x00\x00"

	withoutCertificate := trusting(t, "none")
	withoutCertificate.Certificates = nil
	// Whoever connects sees the certificate.
	withCopiedCertificate := trusting(t, "none")
	withCopiedCertificate.Certificates[0].Certificate = trusting(t, secret).Certificates[0].Certificate

	silent := dial(t, ranks[0])
	for name, c := range map[string]struct {
		config *tls.Config
		sends  string
	}{
		"garbage":                         {sends: "GET / HTTP/1.1\r\n\r\n"},
		"a greeting without TLS":          {sends: asRankOne.String()},
		"a huge message without TLS":      {sends: hugeGreeting},
		"a huge TLS handshake":            {sends: "\x16\x03\x01\x00\x04\x01\xff\xff\xff"},
		"no certificate":                  {config: withoutCertificate, sends: asRankOne.String()},
		"another key":                     {config: trusting(t, "another"), sends: asRankOne.String()},
		"the certificate, but no key":     {config: withCopiedCertificate, sends: asRankOne.String()},
		"the key, and a huge greeting":    {config: trusting(t, secret), sends: hugeGreeting},
		"the key, and no greeting at all": {config: trusting(t, secret), sends: "\x03" + asRankOne.String()[1:]},
	} {
		t.Run(name, func(t *testing.T) {
			conn := dial(t, ranks[0])
			if c.config != nil {
				conn = tls.Client(conn, c.config)
			}
			_, _ = io.WriteString(conn, c.sends) // rank 0 may have hung up already
			wantDropped(t, conn, greetingTimeout/2)
		})
	}
	// Had one of them been taken for rank 1, the port would now be closed.
	wantJobs(t, start(t.Context(), t, ranks[1])())
	wantJobs(t, first())
	wantDropped(t, silent, greetingTimeout/2)
}

func TestOnlySoManyStrangersAreKeptWaiting(t *testing.T) {
	ranks := newRanks(t, 2, patient)
	first := start(t.Context(), t, ranks[0])
	const surplus = 50
	var strangers []net.Conn
	for range 1 + spareCallers + surplus {
		strangers = append(strangers, dial(t, ranks[0]))
	}
	for _, conn := range strangers[:surplus] {
		wantDropped(t, conn, greetingTimeout/2)
	}
	wantJobs(t, start(t.Context(), t, ranks[1])())
	wantJobs(t, first())
}

func TestARankTellsNothingToAFalseRankZero(t *testing.T) {
	r := newRanks(t, 2, patient)[1]
	impostor, err := tls.Listen("tcp", r.address(), trusting(t, "another"))
	if err != nil {
		t.Fatal(err)
	}
	defer impostor.Close()
	start(t.Context(), t, r)
	conn, err := impostor.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	n, err := conn.Read(make([]byte, 1))
	if n > 0 || err == nil {
		t.Error("the rank greets it")
	}
}
