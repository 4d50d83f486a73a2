package auth

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// LobbySize is how many connections to one listener may have yet to prove the
	// secret. It bounds the descriptors that strangers can tie up.
	LobbySize = 128
	// grace is how long each of them keeps its place, however many more come.
	grace = 100 * time.Millisecond

	// A listener that cannot accept, as when the process has no descriptors
	// left, closes after so many tries: its peers then fail instead of hanging.
	acceptTries, acceptPause = 200, 50 * time.Millisecond
)

// Serve calls handle, on a goroutine of its own, for each connection to listener
// that proves the secret. It closes the connection when handle returns or ctx
// ends. The end of ctx also closes the listener, and Serve returns once that is
// closed and every call has returned.
//
// When the lobby is full, its oldest connection is closed. A genuine dialler then
// gets [ErrInterrupted], and must try again.
func Serve(ctx context.Context, listener net.Listener, secret []byte, handle func(conn net.Conn, hello []byte)) {
	var running sync.WaitGroup
	defer running.Wait()
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	waiting := lobby{left: make(chan struct{}, 1)}
	for failures := 0; failures < acceptTries; {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			failures++
			time.Sleep(acceptPause)
			continue
		}
		failures = 0
		waiting.enter(conn)
		running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			hello, err := accept(conn, secret, func() bool { return waiting.leave(conn) })
			if waiting.leave(conn); err == nil {
				handle(conn, hello)
			}
		})
	}
}

// A lobby holds the connections that have yet to prove the secret, oldest first.
type lobby struct {
	mu       sync.Mutex
	visitors []visitor
	// left holds a token once one has left.
	left chan struct{}
}

type visitor struct {
	conn net.Conn
	came time.Time
}

// enter waits for a place, or makes one. One goroutine calls it.
func (l *lobby) enter(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.visitors) == LobbySize {
		remaining := grace - time.Since(l.visitors[0].came)
		if remaining <= 0 {
			l.visitors[0].conn.Close()
			l.visitors = slices.Delete(l.visitors, 0, 1)
			break
		}
		l.mu.Unlock()
		select {
		case <-l.left:
		case <-time.After(remaining):
		}
		l.mu.Lock()
	}
	l.visitors = append(l.visitors, visitor{conn, time.Now()})
}

// leave reports whether conn still had its place.
func (l *lobby) leave(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.visitors, func(v visitor) bool { return v.conn == conn })
	if i < 0 {
		return false
	}
	l.visitors = slices.Delete(l.visitors, i, i+1)
	select {
	case l.left <- struct{}{}:
	default:
	}
	return true
}
