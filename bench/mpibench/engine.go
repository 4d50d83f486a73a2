package main

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/progress"
)

// An activeLane is a lane whose messages are active ones. Its handler copies each
// into a slot, as a receive would.
type activeLane struct {
	ch       *progress.Channel
	device   *progress.Device
	peer     int
	window   int
	src, dst []byte
	// arrived is the handler's count within a window, and windows its count of those.
	// awaited counts the windows that have been waited for.
	arrived int
	windows atomic.Int64
	awaited int64
}

func (b *bench) newActiveLane(window int) (*activeLane, error) {
	ch, size := b.world.Channel(), b.size()
	a := &activeLane{
		ch: ch, device: ch.Device(), peer: 1 - b.rank, window: window,
		src: bytes.Repeat([]byte{1, 2, 3, 4, 5, 6, 7, 8}, b.words), dst: make([]byte, window*size),
	}
	err := ch.Handle(0, progress.Borrower(func(ev progress.Event) {
		copy(a.dst[ev.Tag*size:], ev.Data)
		if a.arrived++; a.arrived == window {
			a.arrived = 0
			a.windows.Add(1)
		}
	}))
	return a, errors.Join(err, b.world.Barrier())
}

// send sends one window.
func (a *activeLane) send() error {
	for slot := 0; slot < a.window; {
		outcome, err := a.ch.PostActive(a.src, progress.Target{Rank: a.peer, Tag: slot}, progress.PostOptions{})
		if err != nil {
			return err
		}
		if outcome != progress.Retry {
			slot++
		}
	}
	return nil
}

// await makes progress until a window has arrived.
func (a *activeLane) await() error {
	for a.awaited++; a.windows.Load() < a.awaited; {
		if !a.device.Progress() {
			if err := a.ch.Err("await", 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// close checks the payloads that rank 1 has received.
func (a *activeLane) close() error {
	if a.peer == 0 && !bytes.Equal(a.dst, bytes.Repeat(a.src, a.window)) {
		return errors.New("wrong payload")
	}
	return a.ch.Handle(0, nil)
}

// activeRate is rate with active messages.
func activeRate(b *bench) error {
	a, err := b.newActiveLane(b.window())
	if err != nil {
		return err
	}
	ack, step := &lane{comm: b.world, rank: b.rank}, a.send
	if b.rank == 1 {
		step = a.await
	}
	round, _, err := b.measure(func(int) error {
		if err := step(); err != nil {
			return err
		}
		_, err := ack.acknowledge(false)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(a.close(), b.report(float64(a.window)/round/1e6, "Mmsg/s"))
}

// activeLatency is latency with active messages.
func activeLatency(b *bench) error {
	a, err := b.newActiveLane(1)
	if err != nil {
		return err
	}
	first, second := a.send, a.await
	if b.rank == 1 {
		first, second = second, first
	}
	round, _, err := b.measure(func(int) error {
		if err := first(); err != nil {
			return err
		}
		return second()
	})
	if err != nil {
		return err
	}
	return errors.Join(a.close(), b.report(round/2*1e6, "us"))
}

// continuedRate is rate with a continuation on each receive, in a poll-only group.
func continuedRate(b *bench) error {
	l, err := b.newLane(0, b.window(), b.words)
	if err != nil {
		return err
	}
	group, err := b.world.NewContinuations(mpi.ContinuationOptions{PollOnly: true})
	if err != nil {
		return err
	}
	round, _, err := b.measure(func(int) error {
		if b.rank == 0 {
			_, err := l.stream(false)
			return err
		}
		for i := range l.reqs {
			group.Attach(passOn, mpi.Irecv(l.comm, l.slot(l.dst, i), 0, l.tag))
		}
		if err := group.Wait(); err != nil {
			return err
		}
		_, err := l.acknowledge(false)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(l.checkStream(), b.report(float64(b.window())/round/1e6, "Mmsg/s"))
}

func passOn(_ []mpi.Status, err error) error { return err }
