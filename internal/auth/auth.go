// Package auth lets both ends of a connection prove that they hold the job's
// secret, without sending it.
//
// The handshake has three messages:
//
//	acceptor: magic, version, nonce
//	dialler:  magic, version, nonce, len(hello), hello, proof
//	acceptor: verdict, and a proof if the dialler is admitted
//
// A proof is an HMAC-SHA256 of the prover's role and everything that precedes
// the dialler's proof. Each side's nonce makes the other's proof fresh, and the
// role keeps it from being reflected. The acceptor proves last, so a stranger
// who dials learns nothing that depends on the secret. Neither side reads a
// byte beyond the handshake. What follows is neither encrypted nor signed.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"
)

const (
	// version numbers every wire format that follows a handshake, too.
	version = 1
	magic   = "gompi"

	prefixSize = len(magic) + 1
	nonceSize  = 16
	proofSize  = sha256.Size

	// patience is how long an acceptor waits for the dialler's proof.
	patience = 10 * time.Second
)

// Roles, and the acceptor's verdicts.
const (
	dialler, acceptor = 'D', 'A'
	admitted, denied  = 'Y', 'N'
)

var (
	// ErrSecret means that the two sides hold different secrets.
	ErrSecret = errors.New("the peer does not share this job's secret")
	// ErrInterrupted means that the connection ended or timed out during the
	// handshake. An acceptor hangs up on a genuine dialler if either was
	// stopped for long, so a dialler should try again on a new connection.
	ErrInterrupted = errors.New("handshake interrupted")

	errProtocol = errors.New("the peer does not speak gompi's protocol")
	errNoSecret = errors.New("the job's secret is empty")
)

// NewSecret returns a fresh secret for a job.
func NewSecret() []byte { return random(32) }

// Dial authenticates the side that opened conn, and passes hello, of at most
// 255 bytes, to the other. If it succeeds, the acceptor has admitted conn.
//
// A genuine acceptor may be stopped for any length of time, so Dial sets no
// deadline. Closing conn ends it.
func Dial(conn net.Conn, secret, hello []byte) error {
	if len(hello) > math.MaxUint8 {
		return fmt.Errorf("hello has %d bytes, more than %d", len(hello), math.MaxUint8)
	}
	if len(secret) == 0 {
		return errNoSecret
	}
	h := handshake{conn: conn}
	theirs := h.read(prefixSize)
	if err := h.checkMagic(theirs); err != nil {
		return err
	}
	h.read(nonceSize)
	if err := checkVersion(theirs); err != nil {
		h.write(prefix()) // The acceptor names both versions too.
		return err
	}
	answer := slices.Concat(prefix(), random(nonceSize), []byte{byte(len(hello))}, hello)
	transcript := slices.Concat(h.transcript, answer)
	h.write(append(answer, prove(secret, dialler, transcript)...))

	if verdict := h.read(1); h.err == nil && verdict[0] != admitted {
		return ErrSecret
	}
	return h.verify(prove(secret, acceptor, transcript))
}

// Accept authenticates the side that accepted conn, and returns the dialler's
// hello. It gives a silent dialler ten seconds. If it succeeds, conn is left
// without a deadline.
func Accept(conn net.Conn, secret []byte) (hello []byte, err error) {
	return accept(conn, secret, func() bool { return true })
}

// accept is Accept, but admits a dialler that has proved the secret only if admit
// then agrees.
func accept(conn net.Conn, secret []byte, admit func() bool) (hello []byte, err error) {
	if len(secret) == 0 {
		return nil, errNoSecret
	}
	h := handshake{conn: conn}
	h.setDeadline(time.Now().Add(patience))
	h.write(append(prefix(), random(nonceSize)...))

	theirs := h.read(prefixSize)
	if err := h.checkMagic(theirs); err != nil {
		return nil, err
	}
	if err := checkVersion(theirs); err != nil {
		return nil, err
	}
	hello = h.read(int(h.read(nonceSize + 1)[nonceSize]))
	transcript := h.transcript
	if err := h.verify(prove(secret, dialler, transcript)); err != nil {
		h.write([]byte{denied})
		return nil, err
	}
	if !admit() {
		return nil, ErrInterrupted
	}

	h.setDeadline(time.Time{})
	h.write(append([]byte{admitted}, prove(secret, acceptor, transcript)...))
	if h.err != nil {
		return nil, h.err
	}
	return hello, nil
}

// A handshake records what crosses a connection. After the first error, writes
// do nothing and reads return zeros.
type handshake struct {
	conn       net.Conn
	transcript []byte
	err        error
}

func (h *handshake) do(op func() error) {
	if h.err != nil {
		return
	}
	if err := op(); err != nil {
		h.err = fmt.Errorf("%w: %w", ErrInterrupted, err)
	}
}

func (h *handshake) setDeadline(t time.Time) {
	h.do(func() error { return h.conn.SetDeadline(t) })
}

func (h *handshake) read(n int) []byte {
	b := make([]byte, n)
	h.do(func() error { _, err := io.ReadFull(h.conn, b); return err })
	h.transcript = append(h.transcript, b...)
	return b
}

func (h *handshake) write(b []byte) {
	h.do(func() error { _, err := h.conn.Write(b); return err })
	h.transcript = append(h.transcript, b...)
}

// verify reads the peer's proof and compares it with want.
func (h *handshake) verify(want []byte) error {
	if got := h.read(proofSize); h.err == nil && !hmac.Equal(got, want) {
		return ErrSecret
	}
	return h.err
}

func (h *handshake) checkMagic(prefix []byte) error {
	if h.err == nil && string(prefix[:len(magic)]) != magic {
		return errProtocol
	}
	return h.err
}

func checkVersion(prefix []byte) error {
	if theirs := prefix[len(magic)]; theirs != version {
		return fmt.Errorf("the peer speaks wire version %d and this program version %d; build both with the same gompi", theirs, version)
	}
	return nil
}

func prefix() []byte { return append([]byte(magic), version) }

func prove(secret []byte, role byte, transcript []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte{role})
	mac.Write(transcript)
	return mac.Sum(nil)
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
