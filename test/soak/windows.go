package soak

import "github.com/gompi/gompi/api/mpi"

// windows puts a payload in a slot on every rank and gets another's, and counts by
// atomic operations and under locks.
func windows(a *actor) {
	n, id := someSize(a.plan)/a.size, a.plan.IntN(1<<30)
	w, err := mpi.ExposeWindow(a.c, a.buffer(n*a.size))
	a.check(err)
	src, dst := a.payload(n, id+a.rank), a.buffer(n)
	for target := range a.size {
		a.check(mpi.Put(w, src, target, a.rank*n))
	}
	a.check(w.Fence())
	a.check(mpi.Get(w, dst, a.next(), a.previous()*n))
	a.check(w.Flush(a.next()))
	a.check(consume(dst, n, id+a.previous()))
	a.check(w.Fence())
	a.consumeBlocks(w.Local(), src, id)
	a.check(w.Free())
	a.tally()
}

func (a *actor) tally() {
	const added, accumulated, locked, words = 0, 1, 2, 3
	var w *mpi.Window[int64]
	var err error
	if a.plan.IntN(2) == 0 {
		w, err = mpi.AllocWindow[int64](a.c, words)
	} else {
		w, err = mpi.ExposeWindow(a.c, make([]int64, words))
	}
	a.check(err)
	times, target := 1+a.plan.IntN(4), a.plan.IntN(a.size)
	for range times {
		_, err := mpi.FetchAndOp(w, 1, target, added, mpi.AtomicSum)
		a.check(err)
		a.check(mpi.Accumulate(w, []int64{1}, target, accumulated, mpi.AtomicSum))
		a.check(w.Lock(target))
		count := make([]int64, 1)
		a.check(mpi.Get(w, count, target, locked))
		a.check(w.Flush(target))
		count[0]++
		a.check(mpi.Put(w, count, target, locked))
		a.check(w.Unlock(target))
	}
	if a.check(w.Fence()); a.rank == target {
		total := int64(times * a.size)
		a.check(same("a window's counters", [words]int64(w.Local()), [words]int64{total, total, total}))
	}
	a.check(w.Free())
}
