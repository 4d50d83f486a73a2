package mpi_test

import (
	"slices"

	"github.com/gompi/gompi/api/mpi"
)

// A span is a run of ranks. Joining spans does not commute, and shows any operand
// that is missing, repeated, out of order or from another index.
type span struct{ index, first, last int64 }

var join = mpi.OpOf(func(a, b span) span {
	if a.index != b.index || a.last+1 != b.first {
		return span{index: -1}
	}
	return span{a.index, a.first, b.last}
})

// spans returns n elements from an index on, reduced over the ranks first to last.
func spans(from, n, first, last int) []span {
	s := make([]span, n)
	for i := range s {
		s[i] = span{int64(from + i), int64(first), int64(last)}
	}
	return s
}

// A trial is one rank's view of one collective.
type trial struct {
	*mpi.Comm
	// n is the length of a block, or about that.
	n, root int
	// unknown leaves counts to the collective, and scattered gives it offsets.
	inPlace, nonblocking, unknown, scattered bool
}

// run calls the form of a collective that the trial asks for.
func (x trial) run(blocking func() error, start func() mpi.Request) error {
	if x.nonblocking {
		return errOf(start().Wait())
	}
	return blocking()
}

func (x trial) isRoot() bool { return x.Rank() == x.root }

// own returns n elements of the caller's, from an index on.
func (x trial) own(from, n int) []span { return spans(from, n, x.Rank(), x.Rank()) }

// total returns n elements reduced over all ranks, from an index on.
func (x trial) total(from, n int) []span { return spans(from, n, 0, x.Size()-1) }

// output returns the destination for src.
func (x trial) output(src []span) []span {
	if x.inPlace {
		return src
	}
	return make([]span, len(src))
}

// block returns the caller's block of all, or a copy of it.
func (x trial) block(own []span) []span {
	if x.inPlace {
		return own
	}
	return slices.Clone(own)
}

// input returns data, having moved it to place if the trial is in place.
func (x trial) input(place, data []span) []span {
	if x.inPlace {
		return place[:copy(place, data)]
	}
	return data
}

// each joins the blocks of all ranks.
func (x trial) each(block func(rank int) []span) (all []span) {
	for rank := range x.Size() {
		all = append(all, block(rank)...)
	}
	return all
}

// count is the varied length of a block between two ranks. Some are empty.
func (x trial) count(a, b int) int { return x.n * ((a + b + 1) % 3) }

// blocks returns blocks with the given contents: packed, or backwards with gaps.
func (x trial) blocks(block func(rank int) []span) *mpi.Blocks[span] {
	b := &mpi.Blocks[span]{Counts: make([]int, x.Size())}
	if x.scattered {
		b.Offsets = make([]int, x.Size())
	}
	for rank := range x.Size() {
		if x.scattered {
			rank = x.Size() - 1 - rank
			b.Data = append(b.Data, span{})
			b.Offsets[rank] = len(b.Data)
		}
		data := block(rank)
		b.Data, b.Counts[rank] = append(b.Data, data...), len(data)
	}
	return b
}

// room returns a destination for the given blocks, and the caller's source.
func (x trial) room(block func(rank int) []span) (dst *mpi.Blocks[span], src []span) {
	if src = block(x.Rank()); x.unknown {
		return new(mpi.Blocks[span]), src
	}
	dst = x.blocks(block)
	clear(dst.Data)
	return dst, x.input(dst.Block(x.Rank()), src)
}

func (x trial) contents(b *mpi.Blocks[span], err error) []span {
	if err != nil {
		return nil
	}
	return x.each(b.Block)
}

// A collective plays a trial, and returns what the caller got and should have got.
type collective struct {
	name string
	play func(x trial) (got, want []span, err error)
}

var collectives = []collective{
	{"Bcast", func(x trial) (got, want []span, err error) {
		got, want = x.own(0, x.n), spans(0, x.n, x.root, x.root)
		return got, want, x.run(
			func() error { return mpi.Bcast(x.Comm, got, x.root) },
			func() mpi.Request { return mpi.Ibcast(x.Comm, got, x.root) })
	}},
	{"Reduce", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.n)
		if x.isRoot() {
			got, want = x.output(src), x.total(0, x.n)
		}
		return got, want, x.run(
			func() error { return mpi.Reduce(x.Comm, got, src, join, x.root) },
			func() mpi.Request { return mpi.Ireduce(x.Comm, got, src, join, x.root) })
	}},
	{"Allreduce", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.n)
		got = x.output(src)
		return got, x.total(0, x.n), x.run(
			func() error { return mpi.Allreduce(x.Comm, got, src, join) },
			func() mpi.Request { return mpi.Iallreduce(x.Comm, got, src, join) })
	}},
	{"ReduceScatter", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.Size()*x.n)
		got = x.block(src[x.Rank()*x.n:][:x.n])
		return got, x.total(x.Rank()*x.n, x.n), x.run(
			func() error { return mpi.ReduceScatter(x.Comm, got, src, join) },
			func() mpi.Request { return mpi.IreduceScatter(x.Comm, got, src, join) })
	}},
	{"ReduceScatterv", func(x trial) (got, want []span, err error) {
		var src []span
		var from int
		for rank := range x.Size() {
			if rank == x.Rank() {
				from = len(src)
			}
			src = append(src, x.own(len(src), x.count(rank, 0))...)
		}
		got = x.block(src[from:][:x.count(x.Rank(), 0)])
		return got, x.total(from, len(got)), x.run(
			func() error { return mpi.ReduceScatterv(x.Comm, got, src, join) },
			func() mpi.Request { return mpi.IreduceScatterv(x.Comm, got, src, join) })
	}},
	{"Scan", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.n)
		got = x.output(src)
		return got, spans(0, x.n, 0, x.Rank()), x.run(
			func() error { return mpi.Scan(x.Comm, got, src, join) },
			func() mpi.Request { return mpi.Iscan(x.Comm, got, src, join) })
	}},
	{"Exscan", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.n)
		if got, want = x.output(src), spans(0, x.n, 0, x.Rank()-1); x.Rank() == 0 {
			want = slices.Clone(got)
		}
		return got, want, x.run(
			func() error { return mpi.Exscan(x.Comm, got, src, join) },
			func() mpi.Request { return mpi.Iexscan(x.Comm, got, src, join) })
	}},
	{"Gather", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.n)
		if x.isRoot() {
			want = x.each(func(rank int) []span { return spans(0, x.n, rank, rank) })
			got = make([]span, len(want))
			src = x.input(got[x.root*x.n:], src)
		}
		return got, want, x.run(
			func() error { return mpi.Gather(x.Comm, got, src, x.root) },
			func() mpi.Request { return mpi.Igather(x.Comm, got, src, x.root) })
	}},
	{"Gatherv", func(x trial) (got, want []span, err error) {
		block := func(rank int) []span { return spans(0, x.count(rank, 0), rank, rank) }
		var dst *mpi.Blocks[span]
		src := block(x.Rank())
		if x.isRoot() {
			dst, src = x.room(block)
		}
		err = x.run(
			func() error { return mpi.Gatherv(x.Comm, dst, src, x.root) },
			func() mpi.Request { return mpi.Igatherv(x.Comm, dst, src, x.root) })
		if !x.isRoot() {
			return nil, nil, err
		}
		return x.contents(dst, err), x.each(block), err
	}},
	{"Scatter", func(x trial) (got, want []span, err error) {
		var src []span
		if got = make([]span, x.n); x.isRoot() {
			if src = x.own(0, x.Size()*x.n); x.inPlace {
				got = src[x.root*x.n:][:x.n]
			}
		}
		return got, spans(x.Rank()*x.n, x.n, x.root, x.root), x.run(
			func() error { return mpi.Scatter(x.Comm, got, src, x.root) },
			func() mpi.Request { return mpi.Iscatter(x.Comm, got, src, x.root) })
	}},
	{"Scatterv", func(x trial) (got, want []span, err error) {
		block := func(rank int) []span { return spans(0, x.count(rank, 0), x.root, rank) }
		var src *mpi.Blocks[span]
		want = block(x.Rank())
		if got = make([]span, len(want)); x.isRoot() {
			if src = x.blocks(block); x.inPlace {
				got = src.Block(x.root)
			}
		}
		if x.unknown && !x.nonblocking {
			got, err = mpi.ScattervAlloc(x.Comm, src, x.root)
			return got, want, err
		}
		return got, want, x.run(
			func() error { return mpi.Scatterv(x.Comm, got, src, x.root) },
			func() mpi.Request { return mpi.Iscatterv(x.Comm, got, src, x.root) })
	}},
	{"Allgather", func(x trial) (got, want []span, err error) {
		want = x.each(func(rank int) []span { return spans(0, x.n, rank, rank) })
		got = make([]span, len(want))
		src := x.input(got[x.Rank()*x.n:], x.own(0, x.n))
		return got, want, x.run(
			func() error { return mpi.Allgather(x.Comm, got, src) },
			func() mpi.Request { return mpi.Iallgather(x.Comm, got, src) })
	}},
	{"Allgatherv", func(x trial) (got, want []span, err error) {
		block := func(rank int) []span { return spans(0, x.count(rank, 0), rank, rank) }
		dst, src := x.room(block)
		err = x.run(
			func() error { return mpi.Allgatherv(x.Comm, dst, src) },
			func() mpi.Request { return mpi.Iallgatherv(x.Comm, dst, src) })
		return x.contents(dst, err), x.each(block), err
	}},
	{"Alltoall", func(x trial) (got, want []span, err error) {
		src := x.own(0, x.Size()*x.n)
		got = x.output(src)
		return got, x.each(func(rank int) []span { return spans(x.Rank()*x.n, x.n, rank, rank) }), x.run(
			func() error { return mpi.Alltoall(x.Comm, got, src) },
			func() mpi.Request { return mpi.Ialltoall(x.Comm, got, src) })
	}},
	{"Alltoallv", func(x trial) (got, want []span, err error) {
		in := func(rank int) []span { return spans(0, x.count(rank, x.Rank()), rank, x.Rank()) }
		src := x.blocks(func(rank int) []span { return spans(0, x.count(rank, x.Rank()), x.Rank(), rank) })
		dst := src
		if !x.inPlace {
			dst, _ = x.room(in)
		}
		err = x.run(
			func() error { return mpi.Alltoallv(x.Comm, dst, src) },
			func() mpi.Request { return mpi.Ialltoallv(x.Comm, dst, src) })
		return x.contents(dst, err), x.each(in), err
	}},
	{"BcastAlloc", func(x trial) (got, want []span, err error) {
		if x.isRoot() {
			got = x.own(0, x.n)
		}
		got, err = mpi.BcastAlloc(x.Comm, got, x.root)
		return got, spans(0, x.n, x.root, x.root), err
	}},
}
