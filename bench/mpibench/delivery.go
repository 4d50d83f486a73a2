package main

import (
	"slices"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

func burst(b *bench) error {
	median, err := b.measureDelivery(b.window(), b.timing.burst, 10, 61)
	if err != nil {
		return err
	}
	return b.report(median.Seconds()*1e6, "us")
}

func overlap(b *bench) error {
	median, err := b.measureDelivery(1, b.timing.overlap, 1, 3)
	if err != nil {
		return err
	}
	return b.report(median.Seconds()*1e3, "ms")
}

// measureDelivery returns, on rank 0, the median time that count messages take
// to arrive while their sender computes for the given time.
func (b *bench) measureDelivery(count int, computation time.Duration, warmup, rounds int) (time.Duration, error) {
	l, err := b.newLane(0, count, b.words)
	if err != nil {
		return 0, err
	}
	epoch, err := hostEpoch()
	if err != nil {
		return 0, err
	}
	times := make([]time.Duration, warmup+rounds)
	for i := range times {
		if b.rank == 0 {
			times[i], err = l.sendAndCompute(epoch, computation)
		} else {
			err = l.receiveAndTell(epoch)
		}
		if err != nil {
			return 0, err
		}
	}
	times = times[warmup:]
	slices.Sort(times)
	return times[rounds/2], l.checkStream()
}

const signalTag = 1

// sendAndCompute returns the time from the first Isend until rank 1 has the
// last. The opening handshake leaves both ranks awake and the receives posted.
func (l *lane) sendAndCompute(epoch time.Time, computation time.Duration) (time.Duration, error) {
	if err := notify(l.comm, 1, signalTag); err != nil {
		return 0, err
	}
	if err := await(l.comm, 1, signalTag); err != nil {
		return 0, err
	}
	start := time.Since(epoch)
	l.post()
	deadline := time.Now().Add(computation)
	compute(func() bool { return time.Until(deadline) <= 0 })
	if err := mpi.WaitAll(l.reqs...); err != nil {
		return 0, err
	}
	var end time.Duration
	_, err := mpi.Recv(l.comm, mpi.One(&end), 1, signalTag)
	return end - start, err
}

func (l *lane) receiveAndTell(epoch time.Time) error {
	if err := await(l.comm, 0, signalTag); err != nil {
		return err
	}
	l.post()
	if err := notify(l.comm, 0, signalTag); err != nil {
		return err
	}
	if err := mpi.WaitAll(l.reqs...); err != nil {
		return err
	}
	end := time.Since(epoch)
	return mpi.Send(l.comm, mpi.One(&end), 0, signalTag)
}
