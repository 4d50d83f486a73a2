package launch

import (
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// A tunnel joins the supervisor to an agent. Its streams share one connection, but
// each has its own flow control: output that nobody reads holds up no failure.
type tunnel struct {
	session *yamux.Session
	// orders carries the job and the part, then the agent's list of the programs that
	// it lacks, then those.
	orders                         io.ReadWriteCloser
	control, stdin, stdout, stderr io.ReadWriteCloser

	heard  atomic.Bool // Bytes have come since watch last looked.
	silent atomic.Bool // watch has closed the tunnel.
}

// A duplex makes one connection of two pipes. Closing it must end its reads.
type duplex struct {
	io.Reader
	io.Writer
	ends []io.Closer
}

func (d duplex) Close() (err error) {
	for _, end := range d.ends {
		err = errors.Join(err, end.Close())
	}
	return err
}

// listening tells a tunnel of each read.
type listening struct {
	io.ReadWriteCloser
	heard *atomic.Bool
}

func (l listening) Read(p []byte) (int, error) {
	defer l.heard.Store(true)
	return l.ReadWriteCloser.Read(p)
}

func newTunnel(conn io.ReadWriteCloser, atAgent bool) (t *tunnel, err error) {
	t = new(tunnel)
	// yamux's own limits would count the time in which this process is suspended.
	config := &yamux.Config{
		AcceptBacklog: 8, MaxStreamWindowSize: 1 << 20, LogOutput: io.Discard,
		KeepAliveInterval: math.MaxInt64, ConnectionWriteTimeout: math.MaxInt64,
	}
	start, next := yamux.Client, (*yamux.Session).OpenStream
	if atAgent {
		start, next = yamux.Server, (*yamux.Session).AcceptStream
	}
	if t.session, err = start(listening{conn, &t.heard}, config); err != nil {
		return nil, err
	}
	for _, stream := range []*io.ReadWriteCloser{&t.orders, &t.control, &t.stdin, &t.stdout, &t.stderr} {
		if *stream, err = next(t.session); err != nil {
			t.session.Close()
			return nil, err
		}
	}
	return t, nil
}

// watch closes the tunnel once its far end has been silent for limit. It counts
// ticks rather than time, so a job that a scheduler suspends survives that. Neither
// end is a rank, so no amount of computing looks like silence.
func (t *tunnel) watch(limit time.Duration) {
	const ticks = 10
	go func() {
		for err := error(nil); err == nil; time.Sleep(limit / ticks) {
			_, err = t.session.Ping()
		}
	}()
	for quiet := 0; quiet < ticks-1; quiet++ {
		select {
		case <-t.session.CloseChan():
			return
		case <-time.After(limit / ticks):
		}
		if t.heard.Swap(false) {
			quiet = -1
		}
	}
	t.silent.Store(true)
	t.session.Close()
}
