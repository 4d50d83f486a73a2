// Package watch finds out which processes take the cores of a job's ranks, by a
// program of eBPF in the scheduler. Only gompirun imports it.
//
// A rank connects, and the kernel says which process it is. So a process can have only
// itself watched, and only for as long as it stays connected.
package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/noise"
)

// Serve watches up to so many ranks, which must prove the secret, for the rest of this
// process's life. It returns the entry for their environment.
func Serve(ranks int, secret []byte) (string, error) {
	listener, err := bootstrap.ListenOnHost()
	if err != nil {
		return "", fmt.Errorf("opening the socket of -noise: %w", err)
	}
	shared := lazily(ranks)
	go auth.Serve(context.Background(), listener, secret, func(conn net.Conn, _ []byte) { serve(conn, shared) })
	return noise.WatcherVariable + "=" + listener.Addr().String(), nil
}

// Probe reports why this process cannot watch the scheduler, if so.
func Probe() error {
	t, err := attach(1)
	if err == nil {
		t.close()
	}
	return err
}

// Help serves the rank that has started this process as its own watcher, if one has.
func Help() (helped bool) {
	if os.Getenv(noise.HelperVariable) == "" {
		return false
	}
	if conn, err := net.FileConn(os.Stdin); err == nil { // Otherwise the rank sees this process end.
		serve(conn, lazily(1))
	}
	return true
}

func lazily(ranks int) func() (*tracer, error) {
	return sync.OnceValues(func() (*tracer, error) { return attach(ranks) })
}

// serve answers a rank until it hangs up.
func serve(conn net.Conn, shared func() (*tracer, error)) {
	var pid uint32
	t, err := shared()
	if err == nil {
		if pid, err = t.follow(conn); err == nil {
			defer t.forget(pid)
		}
	}
	answers := json.NewEncoder(conn)
	for question := []byte{0}; ; {
		if n, _ := conn.Read(question); n == 0 {
			return
		}
		var a noise.Answer
		if err == nil {
			a.Intruders, err = t.intruders(pid)
		}
		if err != nil {
			a.Blind = err.Error()
		}
		_ = answers.Encode(a) // The next read fails too.
	}
}
