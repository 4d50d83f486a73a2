package soak

import (
	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// A collective is one call in its two forms, and the check of its result.
type collective struct {
	block  func() error
	start  func() mpi.Request
	verify func()
}

// collectives makes a series of calls, of which those that do not block overlap.
func collectives(a *actor) {
	var later []func()
	for range 1 + a.plan.IntN(10) {
		prepare := pick(a.plan, []func(a *actor, n, root, id int) collective{barrier, bcast, allgather, alltoall, allreduce, reduce, scan})
		call := prepare(a, someSize(a.plan)/a.size, a.plan.IntN(a.size), a.plan.IntN(1<<30))
		if a.pause(); a.plan.IntN(3) > 0 {
			a.check(call.block())
			call.verify()
			continue
		}
		r := call.start()
		later = append(later, func() {
			_, err := a.complete(r)
			a.check(err)
			call.verify()
		})
	}
	runAll(later)
}

func barrier(a *actor, _, _, _ int) collective {
	return collective{a.c.Barrier, a.c.Ibarrier, func() {}}
}

func bcast(a *actor, n, root, id int) collective {
	buf := a.buffer(n)
	if a.rank == root {
		mpitest.Fill(buf, id)
	}
	return collective{
		func() error { return mpi.Bcast(a.c, buf, root) },
		func() mpi.Request { return mpi.Ibcast(a.c, buf, root) },
		func() { a.check(consume(buf, n, id)) },
	}
}

// consumeBlocks checks that each rank's block of dst has its payload, counting from
// id, and clears both buffers.
func (a *actor) consumeBlocks(dst, src []byte, id int) {
	clear(src)
	for rank, n := 0, len(dst)/a.size; rank < a.size; rank++ {
		a.check(consume(dst[rank*n:][:n], n, id+rank))
	}
}

func allgather(a *actor, n, _, id int) collective {
	dst, src := a.buffer(n*a.size), a.payload(n, id+a.rank)
	return collective{
		func() error { return mpi.Allgather(a.c, dst, src) },
		func() mpi.Request { return mpi.Iallgather(a.c, dst, src) },
		func() { a.consumeBlocks(dst, src, id) },
	}
}

func alltoall(a *actor, n, _, id int) collective {
	dst, src := a.buffer(n*a.size), a.buffer(n*a.size)
	for to := range a.size {
		mpitest.Fill(src[to*n:][:n], id+to*a.size+a.rank)
	}
	return collective{
		func() error { return mpi.Alltoall(a.c, dst, src) },
		func() mpi.Request { return mpi.Ialltoall(a.c, dst, src) },
		func() { a.consumeBlocks(dst, src, id+a.rank*a.size) },
	}
}

// reduction returns the buffers of one, and the check that dst holds the sum over the
// first ranks.
func (a *actor) reduction(n, id, ranks int) (dst, src []byte, verify func()) {
	dst, src = a.buffer(n), a.payload(n, id+a.rank)
	return dst, src, func() {
		for rank := range ranks {
			for i, b := range mpitest.Fill(src, id+rank) {
				dst[i] -= b // The audit checks what is left.
			}
		}
		clear(src)
	}
}

func allreduce(a *actor, n, _, id int) collective {
	dst, src, verify := a.reduction(n, id, a.size)
	return collective{
		func() error { return mpi.Allreduce(a.c, dst, src, mpi.Sum) },
		func() mpi.Request { return mpi.Iallreduce(a.c, dst, src, mpi.Sum) },
		verify,
	}
}

func reduce(a *actor, n, root, id int) collective {
	ranks := 0
	if a.rank == root {
		ranks = a.size
	}
	dst, src, verify := a.reduction(n, id, ranks)
	return collective{
		func() error { return mpi.Reduce(a.c, dst, src, mpi.Sum, root) },
		func() mpi.Request { return mpi.Ireduce(a.c, dst, src, mpi.Sum, root) },
		verify,
	}
}

func scan(a *actor, n, _, id int) collective {
	dst, src, verify := a.reduction(n, id, a.rank+1)
	return collective{
		func() error { return mpi.Scan(a.c, dst, src, mpi.Sum) },
		func() mpi.Request { return mpi.Iscan(a.c, dst, src, mpi.Sum) },
		verify,
	}
}
