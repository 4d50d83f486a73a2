package bootstrap

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/hostnet"
)

// A store is a launcher's table of keys and values, as PMI-1 and PMIx have it.
// Values are printable, without spaces, not empty and short: Slurm's store breaks
// on a request of more than 1,024 bytes, which a host's addresses stay within.
type store interface {
	init(ctx context.Context) error
	// publish puts the rank's value, unless it is empty, and then waits until all
	// ranks have called it.
	publish(ctx context.Context, key, value string) error
	get(ctx context.Context, rank int, key string) (string, error)
}

// locateByStore takes two rounds. The first tells rank 0 whether loopback will do,
// and the second carries the secret and its addresses.
func locateByStore(ctx context.Context, s store, rank, size int, opts Options) (v venue, err error) {
	const hostKey, venueKey = "gompi-host", "gompi-venue"
	here := hex.EncodeToString(hostID())
	if err := s.init(ctx); err != nil {
		return v, err
	}
	if err := s.publish(ctx, hostKey, here); err != nil {
		return v, err
	}
	if rank != 0 {
		if err := s.publish(ctx, venueKey, ""); err != nil {
			return v, err
		}
		text, err := s.get(ctx, 0, venueKey)
		if err != nil {
			return v, err
		}
		v.Target, err = ParseTarget(text)
		return v, err
	}

	spans := false
	for other := size - 1; other > 0 && !spans; other-- {
		there, err := s.get(ctx, other, hostKey)
		if err != nil {
			return v, err
		}
		spans = there != here
	}
	network := hostnet.Network{Outside: spans, Interface: opts.Interface, Silence: opts.Silence}
	if v.listener, v.Target, err = Offer(network, auth.NewSecret()); err != nil {
		return v, err
	}
	return v, s.publish(ctx, venueKey, v.Encode())
}

// A line is the connection to a launcher's store, which answers one request at a
// time. Its reader stays, to see the launcher die.
type line struct {
	conn    net.Conn
	calling sync.Mutex
	replies chan []byte
	// The reader sets err and then closes ended.
	ended chan struct{}
	err   error
}

func newLine(conn net.Conn, readReply func(*bufio.Reader) ([]byte, error)) *line {
	l := &line{conn: conn, replies: make(chan []byte, 1), ended: make(chan struct{})}
	go func() {
		defer close(l.ended)
		for r := bufio.NewReader(conn); l.err == nil; {
			var reply []byte
			if reply, l.err = readReply(r); l.err == nil {
				select {
				case l.replies <- reply:
				default: // Nobody has asked for it.
				}
			}
		}
	}()
	return l
}

func (l *line) lost() <-chan struct{} { return l.ended }

func (l *line) call(ctx context.Context, request []byte) ([]byte, error) {
	l.calling.Lock()
	defer l.calling.Unlock()
	_, _ = l.conn.Write(request) // The reader sees the connection end.
	select {
	case reply := <-l.replies:
		return reply, nil
	case <-l.ended:
		return nil, errors.New(lostLauncher + detail(l.err))
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for all ranks: %w", context.Cause(ctx))
	}
}

// hangUp makes a last request, whose answer changes nothing.
func (l *line) hangUp(request []byte) {
	const limit = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	_, _ = l.call(ctx, request)
	l.conn.Close()
	<-l.ended
}
