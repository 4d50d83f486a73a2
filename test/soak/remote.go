package soak

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

// remoteMemory puts payloads in the next rank's memory and gets them back, counts on
// one rank, and then goes on putting while the memory is deregistered.
func remoteMemory(a *actor) {
	const word = 8
	ch, n, id, times, home := a.c.Channel(), someSize(a.plan), a.plan.IntN(1<<30), 1+a.plan.IntN(6), a.plan.IntN(a.size)
	region := a.bufferAt(word, word+n)
	memory, err := ch.Engine().Register(region, progress.Read|progress.Write|progress.Atomic)
	a.check(err)
	a.check(ch.Handle(0, a.completion(1, func(ev progress.Event) error { return mpitest.CheckPayload(ev.Data, n, id+times) })))
	keys := make([]progress.Key, a.size)
	a.check(mpi.Allgather(a.c, keys, []progress.Key{memory.Key()}))

	type options = progress.PostOptions
	slot := progress.Remote{Rank: a.next(), Key: keys[a.next()], Offset: word}
	counter := progress.Remote{Rank: home, Key: keys[home]}
	buf, done := a.buffer(n), ch.Engine().NewSync(1)
	do := func(post func(options) (progress.Outcome, error)) error {
		a.post(options{Completion: done}, post)
		_, err := done.Wait(context.Background())
		return err
	}
	put := func(o options) (progress.Outcome, error) { return ch.Put(buf, slot, o) }
	for i := range times {
		mpitest.Fill(buf, id+i)
		a.check(do(put))
		clear(buf)
		a.check(do(func(o options) (progress.Outcome, error) { return ch.Get(buf, slot, o) }))
		a.check(consume(buf, n, id+i))

		var old uint64
		a.check(do(func(o options) (progress.Outcome, error) { return ch.FetchAdd(&old, counter, 1, o) }))
		for guess := old + 1; ; guess = old {
			a.check(do(func(o options) (progress.Outcome, error) { return ch.CompareSwap(&old, counter, guess, guess+1, o) }))
			if old == guess {
				break
			}
		}
	}
	mpitest.Fill(buf, id+times)
	a.check(do(func(o options) (progress.Outcome, error) { return ch.PutNotify(buf, slot, 0, 0, o) }))
	a.join()
	a.check(ch.Handle(0, nil))
	if a.check(a.c.Barrier()); a.rank == home {
		a.check(same("a counter", binary.NativeEndian.Uint64(region), uint64(2*times*a.size)))
	}

	a.spawn(func(a *actor) {
		a.pause()
		a.check(memory.Deregister())
		clear(region)
	})
	for err == nil {
		err = do(put)
		a.pause()
	}
	if clear(buf); !errors.Is(err, progress.ErrAccess) {
		a.check(err)
	}
}
