package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/gompi/gompi/internal/auth"
	"github.com/gompi/gompi/internal/hostnet"
)

// A venue is where the ranks of another launcher meet: at rank 0.
type venue struct {
	Target
	listener net.Listener // On rank 0.
	advice   string       // For a rank whose secret is refused.
}

// meet returns once all ranks have found each other.
func meet(g guide, rank, size int, opts Options) (Job, error) {
	late := fmt.Errorf("timed out after %v (%s)", opts.JoinTimeout, JoinTimeoutVariable)
	ctx, cancel := context.WithTimeoutCause(context.Background(), opts.JoinTimeout, late)
	defer cancel()
	j := &foreignJob{guide: g}
	v, err := g.locate(ctx, opts)
	switch h := (hello{rank: rank, size: size}); {
	case err != nil:
	case rank == 0:
		err = j.host(ctx, v, size, opts)
	case rank%opts.group == 0:
		err = j.lead(ctx, v.Target, h, opts)
	default:
		err = j.follow(ctx, v.Target, h, opts)
	}
	if errors.Is(err, auth.ErrSecret) && v.advice != "" {
		err = fmt.Errorf("%w; %s", err, v.advice)
	}
	if err != nil {
		if v.listener != nil {
			v.listener.Close()
		}
		j.release()
		if g.lost() != nil {
			abort(g, &Failure{Rank: rank, Cause: err.Error()})
		}
		return nil, err
	}
	j.start()
	if err := j.takeSeats(); err != nil {
		_ = j.Leave() // It repeats the failure.
		return nil, err
	}
	return j, nil
}

// host starts the job's hub in rank 0.
func (j *foreignJob) host(ctx context.Context, v venue, size int, opts Options) error {
	s := newServer(Layout{Size: size, Secret: v.Secret})
	s.groups = &groups{size: opts.group, leaders: map[int][]byte{}}
	context.AfterFunc(ctx, func() {
		if absent := s.hub.ranksIn(expected); len(absent) > 0 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.Fail(Failure{Rank: absent[0], Code: 1, Cause: fmt.Sprintf("has not joined, as %d of %d ranks have not: %v",
				len(absent), size, context.Cause(ctx))})
		}
	})
	return j.serve(s, v.listener, 0, opts)
}

// lead starts a relay for the rank's group, and tells rank 0 where that is.
func (j *foreignJob) lead(ctx context.Context, zero Target, h hello, opts Options) error {
	h.purpose = toLead
	if _, err := insist(ctx, func() (_ net.Conn, err error) {
		j.tie, err = tieTo(ctx, zero, 0, h, opts.Silence)
		return j.tie, err
	}); err != nil {
		return fmt.Errorf("reaching rank 0: %w", err)
	}
	outside := !strings.HasPrefix(zero.Addresses[0], loopback+":")
	listener, own, err := Offer(hostnet.Network{Outside: outside, Interface: opts.Interface, Silence: opts.Silence}, zero.Secret)
	if err != nil {
		return err
	}
	// The relay sees the connection end.
	_, _ = j.tie.Write(frame{kind: kindWelcome, data: []byte(strings.Join(own.Addresses, ","))}.appendTo(nil))
	layout := Layout{Size: h.size, Secret: zero.Secret, Places: map[int]Place{}}
	for _, rank := range groupOf(h.rank, opts.group, h.size) {
		layout.Places[rank] = Place{}
	}
	j.relay = newRelay(layout, j.tie, j.tie.mourn)
	return j.serve(j.relay.Server, listener, h.rank, opts)
}

// serve runs a server in the rank, and joins it.
func (j *foreignJob) serve(s *Server, listener net.Listener, rank int, opts Options) (err error) {
	s.inRank, s.silence, j.server = true, opts.Silence, s
	s.start(listener)
	mine, theirs := net.Pipe()
	s.running.Go(func() {
		defer theirs.Close()
		s.serve(theirs, hello{rank: rank}.encode())
	})
	j.client, err = newClient(mine, Info{Rank: rank, Secret: s.Secret}, func(err error) Failure {
		return Failure{Rank: rank, Code: 1, Cause: err.Error()}
	})
	return err
}

// follow joins the server of the rank's leader.
func (j *foreignJob) follow(ctx context.Context, t Target, h hello, opts Options) (err error) {
	leader := h.rank - h.rank%opts.group
	if leader != 0 {
		h.purpose = toAsk
		var conn net.Conn
		addresses, err := insist(ctx, func() (_ net.Conn, err error) {
			conn, err = t.Reach(ctx, opts.Silence, h.encode())
			return conn, err
		})
		if err != nil {
			return fmt.Errorf("asking rank 0 for the address of rank %d: %w", leader, err)
		}
		conn.Close()
		t.Addresses, t.Listening = strings.Split(string(addresses), ","), true
	}
	h.purpose = toJoin
	if j.tie, err = tieTo(ctx, t, leader, h, opts.Silence); err != nil {
		return fmt.Errorf("reaching rank %d: %w", leader, err)
	}
	j.client, err = newClient(j.tie, Info{Rank: h.rank, Secret: t.Secret}, j.tie.mourn)
	return err
}
