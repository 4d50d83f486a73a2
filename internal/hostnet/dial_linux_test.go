package hostnet

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/systest"
)

// vanish closes a connection with no word to its peer.
func vanish(conn *net.TCPConn) error {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	_ = raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_REPAIR, 1) })
	return err
}

func TestDialNoticesAnAcceptorThatVanished(t *testing.T) {
	listener, addresses, err := Network{}.Listen(0)
	require.NoError(t, err)
	defer listener.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var refused error
	_, err = Network{}.Dial(ctx, addresses, func(conn net.Conn) error {
		accepted, err := listener.Accept()
		if err == nil {
			refused = vanish(accepted.(*net.TCPConn))
			_, err = conn.Read([]byte{0})
		}
		return err
	})
	systest.Need(t, refused)
	require.ErrorIs(t, err, unix.ECONNRESET)
}
