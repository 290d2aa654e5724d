package tcp

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
)

// protocol is the name that both ends give in the TLS handshake.
const protocol = "gpubw"

// keyRounds makes each guess at a secret cost a few milliseconds, since whoever connects sees the public key.
const keyRounds = 1 << 14

var (
	errWrongSecret  = errors.New("it has another GPUBW_JOB_SECRET, or belongs to another job")
	errOtherProgram = errors.New("another program has that port")
)

// newTLSConfig returns the configuration for both ends of a connection. Every rank derives the same key from the
// secret, and accepts only a peer that has that key too. TLS has each end prove it.
func newTLSConfig(secret, job string) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("the key of gpubw's job "+job), keyRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		NextProtos:   []string{protocol},
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// The check of the key takes the place of those of authorities, names and dates.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.NegotiatedProtocol != protocol {
				return errOtherProgram
			}
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

// callerHasWrongSecret reports whether a handshake failed because a gpubw that called has another key. The caller
// checks first, so all that the listener gets is its alert.
func callerHasWrongSecret(conn *tls.Conn, err error) bool {
	failure, isOp := errors.AsType[*net.OpError](err)
	return isOp && failure.Op == "remote error" && conn.ConnectionState().NegotiatedProtocol == protocol
}
