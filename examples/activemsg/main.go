// Activemsg counts random keys in a table that is spread over the ranks. Each key is
// one active message to its owner, which posts no receive. The owners then put their
// parts into rank 0's table, with a notification, and rank 0 checks the counts.
//
//	gompirun -n 4 ./examples/activemsg
package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/progress"
)

// The channel's handlers.
const (
	countKey = iota
	partArrived
)

const (
	keysPerRank = 256
	countSize   = 8
)

func main() {
	n := flag.Int("n", 100_000, "keys that each rank draws")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, *n, os.Stdout) })
}

// draw returns the sequence of keys that a rank counts.
func draw(rank, ranks int) func() int {
	random := rand.New(rand.NewPCG(1, uint64(rank)))
	return func() int { return random.IntN(ranks * keysPerRank) }
}

func increment(table []byte, key int) {
	count := table[key*countSize:]
	binary.NativeEndian.PutUint64(count, binary.NativeEndian.Uint64(count)+1)
}

func run(world *mpi.Comm, n int, out io.Writer) error {
	part, err := count(world, n)
	if err != nil {
		return err
	}
	table, err := collect(world, part)
	if err != nil || world.Rank() != 0 {
		return err
	}
	want := make([]byte, len(table))
	for rank := range world.Size() {
		next := draw(rank, world.Size())
		for range n {
			increment(want, next())
		}
	}
	if string(table) != string(want) {
		return errors.New("the counts differ from those of a serial run")
	}
	_, err = fmt.Fprintf(out, "counted %d keys on %d ranks\n", n*world.Size(), world.Size())
	return err
}

// count sends n keys to their owners, and returns the caller's part of the table.
func count(world *mpi.Comm, n int) ([]byte, error) {
	ch, part := world.Channel(), make([]byte, keysPerRank*countSize)
	// Handlers run one at a time, so this one needs no lock. Each count is one signal.
	counted := ch.Engine().NewQueue()
	err := ch.Handle(countKey, progress.Handler(func(ev progress.Event) {
		increment(part, int(ev.Data[0]))
		counted.Complete(progress.Event{})
	}))
	if err = errors.Join(err, world.Barrier()); err != nil {
		return nil, err
	}

	sent, next := make([]int, world.Size()), draw(world.Rank(), world.Size())
	for range n {
		key := next()
		owner := progress.Target{Rank: key / keysPerRank, Handler: countKey}
		sent[owner.Rank]++
		// With no completion, a small message is never left posted.
		for outcome := progress.Retry; outcome == progress.Retry; {
			if outcome, err = ch.PostActive([]byte{byte(key)}, owner, progress.PostOptions{}); err != nil {
				return nil, err
			}
		}
	}

	due := make([]int, 1)
	if err := mpi.ReduceScatter(world, due, sent, mpi.Sum); err != nil {
		return nil, err
	}
	events := make([]progress.Event, 64)
	for left := due[0]; left > 0; left -= n {
		if n, err = counted.Wait(world.Context(), events); err != nil {
			return nil, err
		}
	}
	return part, nil
}

// collect returns the whole table on rank 0.
func collect(world *mpi.Comm, part []byte) (table []byte, err error) {
	ch, key := world.Channel(), make([]progress.Key, 1)
	engine := ch.Engine()
	arrivals := engine.NewSync(world.Size())
	if world.Rank() == 0 {
		table = make([]byte, world.Size()*len(part))
		memory, registerErr := engine.Register(table, progress.Write)
		if err := errors.Join(registerErr, ch.Handle(partArrived, arrivals)); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, memory.Deregister()) }()
		key[0] = memory.Key()
	}
	if err := mpi.Bcast(world, key, 0); err != nil {
		return nil, err
	}

	done, place := engine.NewSync(1), progress.Remote{Rank: 0, Key: key[0], Offset: world.Rank() * len(part)}
	outcome, err := ch.PutNotify(part, place, partArrived, 0, progress.PostOptions{Completion: done, Queue: true})
	if outcome == progress.Posted {
		_, err = done.Wait(world.Context())
	}
	if err == nil && world.Rank() == 0 {
		_, err = arrivals.Wait(world.Context())
	}
	return table, err
}
