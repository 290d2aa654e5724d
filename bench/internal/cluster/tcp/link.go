package tcp

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"

	"gpubw/bench/internal/cluster"
)

// A link is this rank's way to one other.
type link struct {
	peer int
	// outbox keeps its messages until there is a connection. A peer that does not read holds up no other.
	outbox cluster.Queue[message]
	// ended is closed when nothing more can come from the peer. farewell is then its last message, if it sent one.
	ended    chan struct{}
	farewell farewell
}

func newLink(peer int) *link { return &link{peer: peer, ended: make(chan struct{})} }

// linkTo returns the link to a rank. If there is none yet, it starts to make one.
func (j *Job) linkTo(peer int) *link {
	j.mu.Lock()
	defer j.mu.Unlock()
	l, exists := j.links[peer]
	if exists {
		return l
	}
	l = newLink(peer)
	j.links[peer] = l
	if peer < j.Rank() {
		go j.invite(l)
	} else {
		j.links[0].outbox.Put(newMessage(kindIntroduction, introduction{From: j.Rank(), To: peer}))
	}
	return l
}

// invite holds a port open until a lower rank has called. If that rank never does, it is found to be silent.
func (j *Job) invite(l *link) {
	port, err := listen(j.running, net.JoinHostPort(j.ownHost, "0"), j.config, 1)
	if err != nil {
		j.lose(j.Rank(), fmt.Sprintf("could not open a port for rank %d: %v", l.peer, err))
		return
	}
	defer port.close()
	invitation := introduction{From: j.Rank(), To: l.peer, Address: port.port.Addr().String()}
	j.linkTo(0).outbox.Put(newMessage(kindIntroduction, invitation))
	for {
		select {
		case <-j.running.Done():
			return
		case a := <-port.arrivals:
			if a.Rank != l.peer || newMessage(kindWelcome, welcome{}).write(a.conn) != nil {
				hangUp(a.conn)
				continue
			}
			j.connect(l, a.conn)
			return
		}
	}
}

// follow calls a rank that has invited this one. It gives up in time to name a better cause than silence.
func (j *Job) follow(l *link, address string) {
	conn, _, err := j.call(j.running, address, j.timeout/2)
	if err != nil {
		j.lose(l.peer, fmt.Sprintf("could not be reached by rank %d at %s: %v", j.Rank(), address, err))
		return
	}
	j.connect(l, conn)
}

// introduce acts on an introduction, or passes it on.
func (j *Job) introduce(i introduction) {
	if i.To != j.Rank() {
		j.linkTo(i.To).outbox.Put(newMessage(kindIntroduction, i))
		return
	}
	l := j.linkTo(i.From)
	if i.Address != "" {
		go j.follow(l, i.Address)
	}
}

// connect gives a link its connection.
func (j *Job) connect(l *link, conn *tls.Conn) {
	context.AfterFunc(j.running, func() { hangUp(conn) })
	l.outbox.Listen(func(m message) { _ = m.write(conn) }) // receive finds that the connection is broken
	go func() {
		defer close(l.ended)
		defer hangUp(conn)
		if err := j.receive(l, conn); err != nil {
			j.lose(l.peer, fmt.Sprintf("died, or lost its connection to rank %d (%v)", j.Rank(), err))
		}
	}()
}

// receive takes a link's messages, up to the farewell.
func (j *Job) receive(l *link, r io.Reader) error {
	for {
		m, err := readMessage(r, unlimited)
		if err != nil {
			return err
		}
		switch m.kind {
		case kindFrame:
			j.inbox.Put(m.body)
		case kindIntroduction:
			var i introduction
			if json.Unmarshal(m.body, &i) != nil || !j.arePeers(i.From, i.To) {
				return fmt.Errorf("a malformed introduction: %.80q", m.body)
			}
			j.introduce(i)
		case kindFarewell:
			return json.Unmarshal(m.body, &l.farewell)
		default:
			return fmt.Errorf("a message of the unknown kind %d", m.kind)
		}
	}
}

// arePeers reports whether two numbers are those of two ranks.
func (j *Job) arePeers(a, b int) bool { return a != b && min(a, b) >= 0 && max(a, b) < j.Size() }
