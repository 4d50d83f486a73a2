package test

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

// In scatter, all ranks derive one sparse plan of messages from a seed. Each rank
// does its part with random pauses, about as long as a waiter spins, and closes
// without waiting for its sends. So connecting, falling asleep and closing all
// race with traffic, and one lost wake-up or farewell hangs or fails the job.
var scatter = defineMain("scatter", func(args []string) {
	seed := uint64(number(args[0]))
	plan, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(1+ownRank())))
	mpi.Main(func(world *mpi.Comm) error {
		comms := []*mpi.Comm{world, must(world.Dup()), must(world.Dup())}
		var posts sync.WaitGroup
		for tag := range 1 << plan.IntN(8) {
			c, from, to := comms[plan.IntN(len(comms))], plan.IntN(world.Size()), plan.IntN(world.Size())
			size, replies, p := plan.IntN(1<<plan.IntN(20)), plan.IntN(4), newPattern(tag)
			// The message bounces, each rank pausing before its part in a hop.
			var hops []func()
			for range 1 + replies {
				source, dest, pause := from, to, time.Duration(own.IntN(1<<own.IntN(22)))
				if world.Rank() == source {
					hops = append(hops, func() { time.Sleep(pause); mpi.Isend(c, p.bytes(size), dest, tag) })
				}
				if world.Rank() == dest {
					hops = append(hops, func() {
						time.Sleep(pause / 2)
						buf := make([]byte, size)
						check(recv(c, buf, source, tag))
						check(p.verify(buf))
					})
				}
				from, to = to, from
			}
			posts.Go(func() {
				for _, hop := range hops {
					hop()
				}
			})
		}
		posts.Wait()
		return nil
	}, mpi.WithDevices(1+own.IntN(3)), mpi.WithSpin(time.Duration(own.IntN(3))*100*time.Microsecond),
		mpi.WithUnexpectedBudget(1<<own.IntN(27)))
})

func TestRandomTrafficThenClose(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for seed := range scale(40, 400) {
			t.Run(strconv.Itoa(seed), func(t *testing.T) {
				require.Empty(t, launch(t, 2+seed%5, transport, scatter, strconv.Itoa(seed)).succeed())
			})
		}
	})
}
