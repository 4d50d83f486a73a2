package hostnet

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/auth"
)

// Identify returns a number that two ranks of a job have in common exactly if
// they can reach each other's Unix sockets, over which they pass shared memory.
// Host names and boot ids prove nothing about that, so it is tried: each rank
// tries to listen at one name in the abstract namespace. Whoever can picks the
// number, and the others fetch it from there.
//
// Release must be called once all ranks have their numbers.
func Identify(secret []byte) (id uint64, release func(), err error) {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("host"))
	name := fmt.Sprintf("@gompi-host-%x", mac.Sum(nil)[:16])
	// The one that listens may have yet to accept, or be overrun, or have died.
	const tries = 200
	for try := range tries {
		var listener net.Listener
		if listener, err = net.Listen("unix", name); err == nil {
			id = rand.Uint64()
			return id, announce(listener, secret, id), nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
		if id, err = fetch(name, secret); err == nil {
			return id, func() {}, nil
		}
		if !errors.Is(err, auth.ErrInterrupted) {
			break
		}
		time.Sleep(time.Duration(try) * time.Millisecond)
	}
	return 0, nil, fmt.Errorf("find the ranks on this host: %w", err)
}

// announce tells the job's ranks the id, until it is stopped.
func announce(listener net.Listener, secret []byte, id uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		auth.Serve(ctx, listener, secret, func(conn net.Conn, _ []byte) {
			_, _ = conn.Write(binary.BigEndian.AppendUint64(nil, id)) // If not, it asks again.
		})
	}()
	return func() {
		cancel()
		<-done
	}
}

func fetch(name string, secret []byte) (uint64, error) {
	conn, err := net.Dial("unix", name)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", auth.ErrInterrupted, err)
	}
	defer conn.Close()
	if err := auth.Dial(conn, secret, nil); err != nil {
		return 0, err
	}
	var id [8]byte
	if _, err := io.ReadFull(conn, id[:]); err != nil {
		return 0, fmt.Errorf("%w: %w", auth.ErrInterrupted, err)
	}
	return binary.BigEndian.Uint64(id[:]), nil
}
