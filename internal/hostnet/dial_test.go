package hostnet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// greeter listens on loopback, and sends each visitor the greeting.
func greeter(t *testing.T, greeting string) (net.Listener, netip.AddrPort) {
	l, addresses, err := Network{}.Listen(0)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			defer conn.Close()
			_, _ = io.WriteString(conn, greeting)
		}
	}()
	return l, addresses[0]
}

var errStranger = errors.New("a stranger")

func wantYes(conn net.Conn) error {
	var b [1]byte
	if _, err := conn.Read(b[:]); err != nil || b[0] == 'y' {
		return err
	}
	return errStranger
}

func TestDialTriesEachAddress(t *testing.T) {
	_, friend := greeter(t, "y")
	_, stranger := greeter(t, "n")
	_, mute := greeter(t, "")
	l, nobody := greeter(t, "")
	require.NoError(t, l.Close())

	conn, err := Network{}.Dial(t.Context(), []netip.AddrPort{nobody, stranger, mute, friend}, wantYes)
	require.NoError(t, err)
	assert.Equal(t, friend.String(), conn.RemoteAddr().String())
	require.NoError(t, conn.Close())

	_, err = Network{}.Dial(t.Context(), []netip.AddrPort{nobody, stranger}, wantYes)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	require.ErrorIs(t, err, errStranger)
	assert.Regexp(t, "^dial "+nobody.String()+": .*refused; "+stranger.String()+": a stranger$", err)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = Network{}.Dial(ctx, []netip.AddrPort{mute, friend}, func(conn net.Conn) error {
		cancel()
		return wantYes(conn)
	})
	require.ErrorIs(t, err, context.Canceled)
}
