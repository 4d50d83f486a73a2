package auth

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var secret = []byte("the secret of the job under test")

// A tap records what is written to a connection, and may flip one bit of it.
type tap struct {
	net.Conn
	sent []byte
	flip int // The byte to damage, counting from one.
}

func (c *tap) Write(b []byte) (int, error) {
	start := len(c.sent)
	c.sent = append(c.sent, b...)
	if start < c.flip && c.flip <= len(c.sent) {
		c.sent[c.flip-1] ^= 1
	}
	return c.Conn.Write(c.sent[start:])
}

// A script plays back fixed bytes and discards what is written.
type script struct {
	net.Conn
	in *bytes.Reader
}

func play(b []byte) script                  { return script{in: bytes.NewReader(b)} }
func (s script) Read(b []byte) (int, error) { return s.in.Read(b) }
func (script) Write(b []byte) (int, error)  { return len(b), nil }
func (script) SetDeadline(time.Time) error  { return nil }

// An exchange is one handshake, after which each side hangs up.
type exchange struct {
	dialler, acceptor  tap
	hello              []byte
	dialErr, acceptErr error
}

func (e *exchange) run(diallerSecret, hello []byte) *exchange {
	e.dialler.Conn, e.acceptor.Conn = net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer e.acceptor.Close()
		e.hello, e.acceptErr = Accept(&e.acceptor, secret)
	}()
	e.dialErr = Dial(&e.dialler, diallerSecret, hello)
	e.dialler.Close()
	<-done
	return e
}

func TestHandshake(t *testing.T) {
	for _, size := range []int{0, 1, 255} {
		hello := bytes.Repeat([]byte{'h'}, size)
		e := new(exchange).run(secret, hello)
		require.NoError(t, e.dialErr)
		require.NoError(t, e.acceptErr)
		assert.Equal(t, hello, e.hello)
		assert.False(t, bytes.Contains(e.dialler.sent, secret))
		assert.False(t, bytes.Contains(e.acceptor.sent, secret))
	}
}

func TestWrongSecret(t *testing.T) {
	e := new(exchange).run(NewSecret(), []byte("hello"))
	assert.ErrorIs(t, e.dialErr, ErrSecret)
	assert.ErrorIs(t, e.acceptErr, ErrSecret)
	assert.Nil(t, e.hello)
	assert.Len(t, e.acceptor.sent, prefixSize+nonceSize+1, "a stranger gets no proof")
}

func TestBadArguments(t *testing.T) {
	assert.ErrorContains(t, Dial(nil, secret, make([]byte, 256)), "256 bytes")
	assert.ErrorIs(t, Dial(nil, nil, nil), errNoSecret)
	_, err := Accept(nil, nil)
	assert.ErrorIs(t, err, errNoSecret)
}

func TestNewSecret(t *testing.T) {
	assert.Len(t, NewSecret(), 32)
	assert.NotEqual(t, NewSecret(), NewSecret())
}

func TestEveryByteIsCovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hello := []byte("hello")
		good := new(exchange).run(secret, hello)
		for i := range good.dialler.sent {
			e := (&exchange{dialler: tap{flip: i + 1}}).run(secret, hello)
			assert.Error(t, e.acceptErr, "dialler's byte %d", i)
		}
		for i := range good.acceptor.sent {
			e := (&exchange{acceptor: tap{flip: i + 1}}).run(secret, hello)
			assert.Error(t, e.dialErr, "acceptor's byte %d", i)
		}
	})
}

func TestReplay(t *testing.T) {
	e := new(exchange).run(secret, nil)
	_, err := Accept(play(e.dialler.sent), secret)
	assert.ErrorIs(t, err, ErrSecret)
	assert.ErrorIs(t, Dial(play(e.acceptor.sent), secret, nil), ErrSecret)
}

func TestReflection(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		h := handshake{conn: far}
		h.write(append(prefix(), random(nonceSize)...))
		h.read(prefixSize + nonceSize + 1)
		h.write(append([]byte{admitted}, h.read(proofSize)...))
	}()
	assert.ErrorIs(t, Dial(near, secret, nil), ErrSecret)
}

func TestVersionMismatch(t *testing.T) {
	other := append(append([]byte(magic), 77), random(nonceSize)...)
	const want = "wire version 77 and this program version 1"
	_, err := Accept(play(other), secret)
	assert.ErrorContains(t, err, want)

	conn := tap{Conn: play(other)}
	assert.ErrorContains(t, Dial(&conn, secret, nil), want)
	assert.Equal(t, prefix(), conn.sent)
}

func TestSilentDiallerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		_, err := Accept(near, secret)
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		near.Close()
		assert.ErrorIs(t, Dial(far, secret, nil), ErrInterrupted)
	})
}

func TestStoppedAcceptorIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			time.Sleep(24 * time.Hour)
			_, err := Accept(far, secret)
			assert.NoError(t, err)
			time.Sleep(24 * time.Hour)
			_, err = far.Write([]byte("after"))
			assert.NoError(t, err, "no deadline remains")
		}()
		require.NoError(t, Dial(near, secret, nil))
		rest, err := io.ReadAll(near)
		require.NoError(t, err)
		assert.Equal(t, "after", string(rest))
	})
}

// FuzzStranger checks that no fixed bytes get past either side.
func FuzzStranger(f *testing.F) {
	e := new(exchange).run(secret, []byte("hello"))
	f.Add(e.dialler.sent)
	f.Add(e.acceptor.sent)
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add([]byte(magic))
	f.Fuzz(func(t *testing.T, in []byte) {
		_, err := Accept(play(in), secret)
		assert.Error(t, err)
		assert.Error(t, Dial(play(in), secret, nil))
	})
}
