package bootstrap

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/hostnet"
)

// The pauses between attempts double from the first to the longest.
const firstPause, longestPause = 5 * time.Millisecond, 500 * time.Millisecond

// A Target is a listener that proves a secret.
type Target struct {
	// Addresses are the HOST:PORT pairs at which it may be.
	Addresses []string
	Secret    []byte
	// Listening is set if it is known to have started.
	Listening bool
}

// Reach returns an authenticated connection. Until ctx ends, it waits for a name
// to resolve and for the listener to start. It gives up sooner on a listener that
// refuses the handshake, or that has started and cannot be reached: at once if
// there is no other address, and else once that has lasted for the silence limit.
func (t Target) Reach(ctx context.Context, silence time.Duration, hello []byte) (net.Conn, error) {
	// strangerLimit keeps a mute service at one address from hiding the others.
	const strangerLimit = 5 * time.Second
	var refused atomic.Bool
	handshake := func(conn net.Conn) error {
		if len(t.Addresses) > 1 {
			defer time.AfterFunc(strangerLimit, func() { conn.Close() }).Stop()
		}
		err := auth.Dial(conn, t.Secret, hello)
		if err != nil && !errors.Is(err, auth.ErrInterrupted) {
			refused.Store(true)
		}
		return err
	}
	var last error
	hopeful := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		refused.Store(false)
		conn, err := t.dial(ctx, silence, handshake)
		switch {
		case err == nil:
			return conn, nil
		case !refused.Load() && (!t.Listening || errors.Is(err, auth.ErrInterrupted)):
			hopeful = time.Now()
		case len(t.Addresses) == 1 || time.Since(hopeful) > silence:
			return nil, err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
	}
}

func (t Target) dial(ctx context.Context, silence time.Duration, handshake func(net.Conn) error) (net.Conn, error) {
	var remote []netip.AddrPort
	resolved := map[string][]netip.Addr{}
	for _, address := range t.Addresses {
		host, portText, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(portText, 10, 16)
		if err == nil && resolved[host] == nil {
			resolved[host], err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
		if err != nil {
			return nil, err
		}
		for _, ip := range resolved[host] {
			remote = append(remote, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
		}
	}
	return hostnet.Network{Silence: silence}.Dial(ctx, remote, handshake)
}

// Offer listens on a free port, and returns a target with the given secret.
func Offer(network hostnet.Network, secret []byte) (net.Listener, Target, error) {
	listener, addresses, err := network.Listen(0)
	t := Target{Secret: secret, Listening: true}
	for _, a := range addresses {
		t.Addresses = append(t.Addresses, a.String())
	}
	return listener, t, err
}

// Encode writes a target that is listening as one word, with its secret.
func (t Target) Encode() string {
	return hex.EncodeToString(t.Secret) + "," + strings.Join(t.Addresses, ",")
}

// ParseTarget undoes [Target.Encode].
func ParseTarget(text string) (Target, error) {
	fields := strings.Split(text, ",")
	secret, err := hex.DecodeString(fields[0])
	if err != nil || len(secret) == 0 || len(fields) < 2 {
		return Target{}, errors.New("the launcher has garbled an address")
	}
	return Target{Addresses: fields[1:], Secret: secret, Listening: true}, nil
}
