package hostnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// A Network is the way in which a process uses TCP. The zero Network stays on
// loopback.
type Network struct {
	// Outside lets other hosts connect.
	Outside bool
	// Interface is the user's choice, if any; see [Addresses].
	Interface string
	// Silence is how long another host may fail to answer, or zero for as long as
	// the system allows. A process that is stopped still answers, through its kernel.
	Silence time.Duration
}

// keepAlive has an idle connection end after n.Silence.
func (n Network) keepAlive() net.KeepAliveConfig {
	const probes = 3
	interval := max(n.Silence/(2*probes), time.Second).Truncate(time.Second)
	return net.KeepAliveConfig{
		Enable: n.Silence > 0, Idle: max(n.Silence-probes*interval, time.Second), Interval: interval, Count: probes,
	}
}

// earlyKeepAlive serves a dialler that waits for the acceptor's first word. A listener that
// closes just as a connection arrives may send no reset, until it gets a probe.
func (n Network) earlyKeepAlive() net.KeepAliveConfig {
	c := n.keepAlive()
	c.Enable, c.Idle, c.Count = true, time.Second, 2*c.Count
	return c
}

// Listen listens on a port, or on any that is free if it is zero, and returns the
// addresses to dial. With a choice of interface, it listens only there.
func (n Network) Listen(port uint16) (net.Listener, []netip.AddrPort, error) {
	addrs := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	if n.Outside {
		var err error
		if addrs, err = Addresses(n.Interface); err != nil {
			return nil, nil, err
		}
	}
	local := netip.AddrPortFrom(addrs[0], port).String()
	if n.Outside && n.Interface == "" {
		local = fmt.Sprint(":", port)
	}
	config := net.ListenConfig{KeepAlive: -1, KeepAliveConfig: n.keepAlive(), Control: tuneLoopback}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", local)
	if err != nil {
		return nil, nil, err
	}
	var reach []netip.AddrPort
	for _, a := range addrs {
		reach = append(reach, netip.AddrPortFrom(a, listener.Addr().(*net.TCPAddr).AddrPort().Port()))
	}
	return listener, reach, nil
}

// The next address gets its turn when the last has failed, or has taken this long
// to connect, or to shake hands. The second is long because a busy peer is no
// reason to take a slower network.
const connectLead, handshakeLead = 250 * time.Millisecond, 3 * time.Second

// Dial returns the first connection to one of a host's addresses that passes the
// handshake. Several handshakes may run at once, and closing its connection must
// end each. The error names every address that was tried, and wraps each cause.
func (n Network) Dial(ctx context.Context, remote []netip.AddrPort, handshake func(net.Conn) error) (net.Conn, error) {
	if len(remote) == 0 {
		return nil, errors.New("no address to dial")
	}
	if len(remote) > 1 {
		own, _ := net.InterfaceAddrs() // They only improve the order.
		remote = order(prefixes(own), remote)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		attempts sync.WaitGroup
		first    sync.Once
		winner   net.Conn
	)
	errs := make(dialErrors, 0, len(remote))
	for i, address := range remote {
		errs = errs[:i+1]
		failure, turn := &errs[i], time.NewTimer(connectLead)
		attempts.Go(func() {
			defer turn.Reset(0)
			conn, err := n.attempt(ctx, address, func(conn net.Conn) error {
				turn.Reset(handshakeLead)
				return handshake(conn)
			})
			if err != nil {
				*failure = fmt.Errorf("%v: %w", address, err)
				return
			}
			if first.Do(func() { winner = conn; cancel() }); winner != conn {
				conn.Close()
			}
		})
		if <-turn.C; ctx.Err() != nil {
			break
		}
	}
	if attempts.Wait(); winner == nil {
		return nil, errs
	}
	return winner, nil
}

func (n Network) attempt(ctx context.Context, address netip.AddrPort, handshake func(net.Conn) error) (net.Conn, error) {
	dialer := net.Dialer{Timeout: n.Silence, KeepAliveConfig: n.earlyKeepAlive(), Control: tuneLoopback}
	conn, err := dialer.DialContext(ctx, "tcp", address.String())
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return nil, op.Err // The caller names the address.
	} else if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if err = handshake(conn); !stop() {
		err = ctx.Err()
	} else if err == nil {
		err = conn.(*net.TCPConn).SetKeepAliveConfig(n.keepAlive())
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// dialErrors holds the failure of each address.
type dialErrors []error

func (e dialErrors) Unwrap() []error { return e }

func (e dialErrors) Error() string {
	var texts []string
	for _, err := range e {
		texts = append(texts, err.Error())
	}
	return "dial " + strings.Join(texts, "; ")
}
