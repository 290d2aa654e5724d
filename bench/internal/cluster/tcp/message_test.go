package tcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

func encoded(messages ...message) []byte {
	var b bytes.Buffer
	for _, m := range messages {
		_ = m.write(&b)
	}
	return b.Bytes()
}

var sampleGreeting = newMessage(kindGreeting, greeting{Version: "1", Rank: 2, Size: 3, Node: "n"})

func TestTheFirstMessagesAreFixed(t *testing.T) {
	const want = "\x01\x00\x00\x00\x00\x00\x00\x00\x2c" + `{"Version":"1","Rank":2,"Size":3,"Node":"n"}` +
		"\x02\x00\x00\x00\x00\x00\x00\x00\x10" + `{"Refusal":"no"}`
	got := string(encoded(sampleGreeting, newMessage(kindWelcome, welcome{Refusal: "no"})))
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAnnouncedLengthTakesNoMemory(t *testing.T) {
	const exabyte = "\x03\x10\x00\x00\x00\x00\x00\x00\x00"
	m, err := readMessage(strings.NewReader(exabyte+"short"), unlimited)
	if !errors.Is(err, io.ErrUnexpectedEOF) || cap(m.body) > longestGreeting {
		t.Errorf("%v, with room for %d bytes", err, cap(m.body))
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(encoded(sampleGreeting, message{kind: kindFrame}))
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := bytes.NewReader(stream)
		m, err := readMessage(r, longestGreeting)
		read := stream[:len(stream)-r.Len()]
		if len(read) > headerBytes+longestGreeting {
			t.Fatalf("it read %d bytes", len(read))
		}
		if err == nil && !bytes.Equal(encoded(m), read) {
			t.Errorf("%q comes back as %q", read, encoded(m))
		}
	})
}

// FuzzLink gives rank 0 any stream from a rank that has joined.
func FuzzLink(f *testing.F) {
	f.Add(encoded(
		message{kind: kindFrame, body: []byte("gpubw")},
		newMessage(kindIntroduction, introduction{From: 1, To: 2, Address: "a"}),
		newMessage(kindFarewell, farewell{ExitCode: 1}),
	))
	f.Add(encoded(newMessage(kindIntroduction, introduction{From: 1, To: 3})))
	f.Add(encoded(newMessage(kindIntroduction, introduction{From: 0, To: 0})))
	f.Fuzz(func(t *testing.T, stream []byte) {
		j := &Job{self: greeting{Size: 3}, links: map[int]*link{1: newLink(1), 2: newLink(2)}}
		// A job that has ended calls no address.
		j.running, j.stop = context.WithCancel(t.Context())
		j.stop()
		err := j.receive(j.links[1], bytes.NewReader(stream))
		if err == nil && !bytes.Contains(stream, []byte{byte(kindFarewell)}) {
			t.Error("the link ends well with no farewell")
		}
		if len(j.links) != 2 {
			t.Errorf("rank 0 has the links %v", j.links)
		}
	})
}
