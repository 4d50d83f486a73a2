package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/auth"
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
	if err == nil && rank == 0 {
		err = j.host(ctx, v, size, opts.Silence)
	} else if err == nil {
		err = j.visit(ctx, v, hello{rank: rank, size: size}, opts.Silence)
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

// host starts the job's hub in rank 0, and joins it.
func (j *foreignJob) host(ctx context.Context, v venue, size int, silence time.Duration) (err error) {
	s := newServer(Layout{Size: size, Secret: v.Secret})
	s.inRank, s.silence, j.server = true, silence, s
	context.AfterFunc(ctx, func() {
		if absent := s.hub.ranksIn(expected); len(absent) > 0 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.Fail(Failure{Rank: absent[0], Code: 1, Cause: fmt.Sprintf("has not joined, as %d of %d ranks have not: %v",
				len(absent), size, context.Cause(ctx))})
		}
	})
	s.start(v.listener)
	mine, theirs := net.Pipe()
	s.running.Go(func() {
		defer theirs.Close()
		s.serve(theirs, hello{}.encode())
	})
	j.client, err = newClient(mine, Info{Secret: v.Secret}, func(err error) Failure { return Failure{Code: 1, Cause: err.Error()} })
	return err
}

// visit joins the hub in rank 0. The pulse comes first, so that rank 0 never has
// a member on another host that it cannot see vanish.
func (j *foreignJob) visit(ctx context.Context, v venue, h hello, silence time.Duration) (err error) {
	h.purpose = toPulse
	if j.pulse, err = v.Reach(ctx, silence, h.encode()); err != nil {
		if errors.Is(err, auth.ErrSecret) && v.advice != "" {
			err = fmt.Errorf("%w; %s", err, v.advice)
		}
		return fmt.Errorf("reaching rank 0: %w", err)
	}
	h.purpose, v.Addresses, v.Listening = toJoin, []string{j.pulse.RemoteAddr().String()}, true
	conn, err := v.Reach(ctx, silence, h.encode())
	if err != nil {
		return fmt.Errorf("reaching rank 0: %w", err)
	}
	var silent atomic.Bool
	if near, far := conn.LocalAddr().(*net.TCPAddr), conn.RemoteAddr().(*net.TCPAddr); near.IP.Equal(far.IP) {
		j.pulse.Close()
	} else {
		go func() {
			if awaitSilence(j.pulse, silence) {
				silent.Store(true)
				conn.Close()
			}
		}()
	}
	j.client, err = newClient(conn, Info{Rank: h.rank, Secret: v.Secret}, func(err error) Failure {
		if silent.Load() {
			err = syscall.ETIMEDOUT
		}
		return Failure{Code: 1, Cause: dropCause(err, silence)}
	})
	return err
}
