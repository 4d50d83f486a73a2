package main

import (
	"io"

	"github.com/gompi/gompi/api/mpi"
)

// runSeated is run on the communicator that the options ask for.
func runSeated(world *mpi.Comm, o options, t timing, stdout, stderr io.Writer) error {
	onComm := func(c *mpi.Comm) (err error) {
		if o.stream {
			s, err := c.NewStream()
			if err != nil {
				return err
			}
			if c, err = c.OnStream(s); err != nil {
				return err
			}
		}
		if o.assert {
			if c, err = c.DupWith(mpi.NoAnySource | mpi.NoAnyTag); err != nil {
				return err
			}
		}
		return runSizes(c, o, t, stdout, stderr)
	}
	if o.goroutines > 0 {
		return world.RunThreads(o.goroutines, onComm)
	}
	return onComm(world)
}

// channel is latency between two goroutines over Go's channels, which buffer n
// words. The goroutines are ranks only to share the timing.
func channel(b *bench) error {
	line := [2]chan float64{make(chan float64, b.n), make(chan float64, b.n)}
	return b.world.Self().RunThreads(2, func(c *mpi.Comm) error {
		own := *b
		own.world, own.rank, own.ranks = c, c.Rank(), c.Size()
		l := &channelLane{rank: own.rank, line: line, src: pattern(own.rank, 0)}
		round, _, err := own.measure(func(int) error {
			l.pingPong()
			return nil
		})
		if err != nil {
			return err
		}
		if err := check([]float64{l.dst}, 1-own.rank, 0); err != nil {
			return err
		}
		return own.report(round/2*1e6, "us")
	})
}

// A channelLane is a [lane] over channels.
type channelLane struct {
	rank     int
	line     [2]chan float64
	src, dst float64
}

// pingPong is a call of its own, as [lane.pingPong] is.
//
//go:noinline
func (l *channelLane) pingPong() {
	if l.rank == 0 {
		l.line[1] <- l.src
		l.dst = <-l.line[0]
	} else {
		l.dst = <-l.line[1]
		l.line[0] <- l.src
	}
}
