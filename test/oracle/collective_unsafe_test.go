package oracle

import (
	"unsafe"

	"github.com/gompi/gompi/api/mpi"
)

// A call holds the arguments that all collectives have.
type call struct {
	c             *mpi.Comm
	form, n, root int
	counts        []int
}

func (k call) is(form int) bool { return k.form&form != 0 }

// either makes the call in one of its two forms.
func (k call) either(blocking func() error, start func() mpi.Request) error {
	if !k.is(nonBlocking) {
		return blocking()
	}
	_, err := start().Wait()
	return err
}

func pair[D, S any](k call, f func(*mpi.Comm, D, S) error, i func(*mpi.Comm, D, S) mpi.Request, dst D, src S) error {
	return k.either(func() error { return f(k.c, dst, src) }, func() mpi.Request { return i(k.c, dst, src) })
}

func triple[D, S, X any](k call, f func(*mpi.Comm, D, S, X) error, i func(*mpi.Comm, D, S, X) mpi.Request, dst D, src S, x X) error {
	return k.either(func() error { return f(k.c, dst, src, x) }, func() mpi.Request { return i(k.c, dst, src, x) })
}

// from returns src, or in place its copy in the part of dst that will be overwritten.
func from[T any](k call, part, src []T) []T {
	if !k.is(inPlace) {
		return src
	}
	copy(part, src)
	return part
}

func (m *machine) collective(c *mpi.Comm) error {
	k := call{c, m.next(), m.next(), m.next(), m.list()}
	offsets, sent, sentFrom := m.list(), m.list(), m.list()
	rank, n, all := c.Rank(), k.n, k.n*c.Size()
	in := &mpi.Blocks[int64]{Data: m.dst, Counts: k.counts, Offsets: offsets}
	if k.is(inferred) {
		in.Counts, in.Offsets, offsets, sentFrom = nil, nil, nil, nil
	}
	switch m.name {
	case "barrier":
		return k.either(c.Barrier, c.Ibarrier)
	case "bcast":
		return pair(k, mpi.Bcast, mpi.Ibcast, m.dst[:n], k.root)
	case "gather":
		return triple(k, mpi.Gather, mpi.Igather, m.dst[:all], m.src[:n], k.root)
	case "scatter":
		return triple(k, mpi.Scatter, mpi.Iscatter, m.dst[:n], m.src[:all], k.root)
	case "allgather":
		return pair(k, mpi.Allgather, mpi.Iallgather, m.dst[:all], from(k, m.dst[rank*n:][:n], m.src[:n]))
	case "alltoall":
		return pair(k, mpi.Alltoall, mpi.Ialltoall, m.dst[:all], from(k, m.dst[:all], m.src[:all]))
	case "gatherv":
		return triple(k, mpi.Gatherv, mpi.Igatherv, in, m.src[:k.counts[rank]], k.root)
	case "scatterv":
		out := &mpi.Blocks[int64]{Data: m.src, Counts: k.counts, Offsets: offsets}
		return triple(k, mpi.Scatterv, mpi.Iscatterv, m.dst[:k.counts[rank]], out, k.root)
	case "allgatherv":
		return pair(k, mpi.Allgatherv, mpi.Iallgatherv, in, m.src[:k.counts[rank]])
	case "alltoallv":
		return pair(k, mpi.Alltoallv, mpi.Ialltoallv, in, &mpi.Blocks[int64]{Data: m.src, Counts: sent, Offsets: sentFrom})
	}
	switch element, op := m.next(), m.next(); element {
	case int64s:
		return reduce(m, k, append(integerOperators[int64](), mpi.OpOf(compose))[op])
	case int32s:
		return reduce(m, k, integerOperators[int32]()[op])
	case int8s:
		return reduce(m, k, integerOperators[int8]()[op])
	case float64s:
		return reduce(m, k, []mpi.Op[float64]{mpi.Sum[float64], mpi.Min[float64], mpi.Max[float64]}[op])
	default:
		return reduce(m, k, []mpi.Op[mpi.Loc[int64]]{mpi.MinLoc[int64], mpi.MaxLoc[int64]}[op-minLoc])
	}
}

func integerOperators[T mpi.Integer]() []mpi.Op[T] {
	return []mpi.Op[T]{mpi.Sum[T], mpi.Min[T], mpi.Max[T], mpi.Prod[T], mpi.BitAnd[T], mpi.BitOr[T], mpi.BitXor[T]}
}

func compose(a, b int64) int64 {
	return int64(uint32(a>>32)*uint32(b>>32))<<32 | int64(uint32(b>>32*a+b))
}

// viewAs reads an array as C does.
func viewAs[T any](words []int64) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(&words[0])), len(words)*8/int(unsafe.Sizeof(element)))
}

func reduce[T any](m *machine, k call, op mpi.Op[T]) error {
	c, n, dst, src := k.c, k.n, viewAs[T](m.dst), viewAs[T](m.src)
	switch m.name {
	case "reduce":
		return k.either(func() error { return mpi.Reduce(c, dst[:n], src[:n], op, k.root) },
			func() mpi.Request { return mpi.Ireduce(c, dst[:n], src[:n], op, k.root) })
	case "allreduce":
		return triple(k, mpi.Allreduce, mpi.Iallreduce, dst[:n], from(k, dst[:n], src[:n]), op)
	case "scan":
		return triple(k, mpi.Scan, mpi.Iscan, dst[:n], from(k, dst[:n], src[:n]), op)
	case "exscan":
		return triple(k, mpi.Exscan, mpi.Iexscan, dst[:n], src[:n], op)
	case "reducescatter":
		return triple(k, mpi.ReduceScatter, mpi.IreduceScatter, dst[:n], src[:n*c.Size()], op)
	}
	total := 0
	for _, count := range k.counts {
		total += count
	}
	return triple(k, mpi.ReduceScatterv, mpi.IreduceScatterv, dst[:k.counts[c.Rank()]], src[:total], op)
}
