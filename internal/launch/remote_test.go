package launch

import (
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBootScriptSuitsAnyLoginShell(t *testing.T) {
	assert.False(t, strings.ContainsAny(bootScript, "'\\!\n"), bootScript)
}

func TestDivideJob(t *testing.T) {
	own, err := os.Hostname()
	require.NoError(t, err)
	assert.Equal(t, []part{
		{"a.invalid", [][]int{{0, 2}, {5}}, false},
		{"localhost", [][]int{{1}, {3, 4}}, true},
		{"me@localhost", [][]int{nil, {6}}, false},
	}, divideJob(Config{Programs: []Program{
		{Ranks: 3, Hosts: []string{"a.invalid", "localhost", "a.invalid"}},
		{Ranks: 4, Hosts: []string{own, "::1", "a.invalid", "me@localhost"}},
	}}))
}

func TestPortable(t *testing.T) {
	assert.Equal(t, []string{"PATH=p", "SSH=s", "HOME_X=h"}, portable([]string{"HOME=h", "PATH=p", "SSH=s", "SSH_AUTH_SOCK=s", "HOME_X=h"}))
}

// A cable loses what is written to it once cut is closed.
type cable struct {
	net.Conn
	cut chan struct{}
}

func (c cable) Write(p []byte) (int, error) {
	select {
	case <-c.cut:
		return io.Discard.Write(p)
	default:
		return c.Conn.Write(p)
	}
}

func TestTunnelEndsOnlyInSilence(t *testing.T) {
	const limit = 30 * time.Second
	// Two collections empty the pool in which yamux keeps the bubble's timers.
	defer runtime.GC()
	defer runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		cut := make(chan struct{})
		go func() {
			_, err := newTunnel(cable{far, cut}, true)
			assert.NoError(t, err)
		}()
		tunnel, err := newTunnel(near, false)
		require.NoError(t, err)
		go tunnel.watch(limit)
		time.Sleep(10*limit + time.Second)
		require.False(t, tunnel.session.IsClosed())
		close(cut)
		time.Sleep(limit / 2)
		require.False(t, tunnel.session.IsClosed())
		time.Sleep(limit / 2)
		assert.True(t, tunnel.session.IsClosed() && tunnel.silent.Load())
		time.Sleep(limit) // The last ping's pause.
	})
}
