package tcp

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

const (
	// greetingTimeout is how long a caller has to prove the secret and say who it is.
	greetingTimeout = 10 * time.Second
	// spareCallers is how many connections may be unproven at once, beyond those of the ranks that are expected.
	spareCallers = 256
	// noKeepAlive leaves it to package cluster to say when a rank has been silent for too long.
	noKeepAlive = -1
)

// An arrival is a caller that has proved the secret.
type arrival struct {
	greeting
	conn *tls.Conn
}

// A listener holds a port open, passes on the callers that prove the secret, and drops all others.
type listener struct {
	port     net.Listener
	config   *tls.Config
	arrivals chan arrival
	cancel   context.CancelFunc
	// clue is the latest event that may explain why a rank has not come.
	clue atomic.Pointer[string]
}

// listen opens a port for a number of ranks.
func listen(ctx context.Context, address string, config *tls.Config, expected int) (*listener, error) {
	port, err := (&net.ListenConfig{KeepAlive: noKeepAlive}).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &listener{port: port, config: config, arrivals: make(chan arrival), cancel: cancel}
	go l.accept(ctx, expected+spareCallers)
	return l, nil
}

// close closes the port, and every connection that has not been taken from arrivals.
func (l *listener) close() {
	l.cancel()
	l.port.Close()
}

// accept gives each caller a goroutine, so that none waits for another. Only the latest callers may be unproven, which
// bounds the memory that strangers can take. A rank that is dropped for that calls again.
func (l *listener) accept(ctx context.Context, mostUnproven int) {
	latest := make(chan context.CancelFunc, mostUnproven)
	for ctx.Err() == nil {
		conn, err := l.port.Accept()
		if err != nil {
			// The process may be out of file descriptors until a stranger is dropped.
			l.clue.Store(new("rank 0 could not take a connection: " + err.Error()))
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if len(latest) == mostUnproven {
			dropOldest := <-latest
			dropOldest()
		}
		unproven, drop := context.WithTimeout(ctx, greetingTimeout)
		latest <- drop
		go l.admit(unproven, tls.Server(conn, l.config))
	}
}

// admit passes a caller on if it proves the secret and greets before ctx ends.
func (l *listener) admit(ctx context.Context, conn *tls.Conn) {
	g, err := during(ctx, conn, func() (greeting, error) {
		return readValue[greeting](conn, kindGreeting, longestGreeting)
	})
	if callerHasWrongSecret(conn, err) {
		host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		l.clue.Store(new(fmt.Sprintf("a process at %s called, but %v", host, errWrongSecret)))
	}
	if err != nil {
		return
	}
	select {
	case l.arrivals <- arrival{greeting: g, conn: conn}:
	case <-ctx.Done():
		hangUp(conn)
	}
}

// during makes an exchange on a connection, and hangs up if that fails or ctx ends first.
func during[T any](ctx context.Context, conn *tls.Conn, exchange func() (T, error)) (T, error) {
	stop := context.AfterFunc(ctx, func() { hangUp(conn) })
	value, err := exchange()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		hangUp(conn)
	}
	return value, err
}

// hangUp closes a connection without TLS's closing alert, which could wait for a peer that has stalled.
func hangUp(conn *tls.Conn) { conn.NetConn().Close() }
