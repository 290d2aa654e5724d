package tcp

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
)

// A message is what a connection carries: a byte for its kind, the length of its body in 8 bytes, and the body. That
// encoding, the greeting and the welcome must never change, or ranks could not tell each other that their versions
// differ.
type message struct {
	kind kind
	body []byte
}

type kind byte

// The body of a frame is package cluster's. The others hold the JSON of the type that they are named after.
const (
	kindGreeting kind = iota + 1
	kindWelcome
	kindFrame
	kindIntroduction
	kindFarewell
)

// A greeting is the first message of the rank that calls.
type greeting struct {
	Version    string
	Rank, Size int
	Node       string
}

// A welcome answers a greeting.
type welcome struct {
	// Refusal, if set, says why there is no job.
	Refusal string
}

// An introduction goes through rank 0, between two ranks that need a link. From the higher rank it has the Address at
// which that one waits. From the lower it has none, and asks for one.
type introduction struct {
	From, To int
	Address  string
}

// A farewell is a rank's last message. A connection that ends without one means that the rank is lost.
type farewell struct {
	// ExitCode is zero unless the rank aborts the job.
	ExitCode int
}

func newMessage[T greeting | welcome | introduction | farewell](k kind, value T) message {
	body, _ := json.Marshal(value) // they hold only strings and numbers
	return message{kind: k, body: body}
}

const headerBytes = 9

func (m message) write(w io.Writer) error {
	// The header shares the body's first TLS record. The rest is not copied, since thousands of links may send one body.
	const recordBytes = 16 << 10
	first := min(len(m.body), recordBytes-headerBytes)
	record := append(make([]byte, 0, headerBytes+first), byte(m.kind))
	record = binary.BigEndian.AppendUint64(record, uint64(len(m.body)))
	_, err := w.Write(append(record, m.body[:first]...))
	if err == nil && first < len(m.body) {
		_, err = w.Write(m.body[first:])
	}
	return err
}

// The limits on the length of a body.
const (
	longestGreeting = 4 << 10
	unlimited       = math.MaxInt64
)

// readMessage takes memory as the body arrives, and not for the length that is announced.
func readMessage(r io.Reader, limit uint64) (message, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message{}, err
	}
	length := binary.BigEndian.Uint64(header[1:])
	if length > limit {
		return message{}, fmt.Errorf("a message announces %d bytes", length)
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(length)))
	if err == nil && uint64(len(body)) < length {
		err = io.ErrUnexpectedEOF
	}
	return message{kind: kind(header[0]), body: body}, err
}

// readValue reads a message that must be of one kind.
func readValue[T greeting | welcome](r io.Reader, k kind, limit uint64) (T, error) {
	var value T
	m, err := readMessage(r, limit)
	if err != nil {
		return value, err
	}
	if m.kind != k {
		return value, fmt.Errorf("a message is of kind %d, and not %d", m.kind, k)
	}
	err = json.Unmarshal(m.body, &value)
	return value, err
}
