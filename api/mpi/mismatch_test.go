package mpi_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// requireCaught runs a collective on which the ranks disagree. Some rank must say
// so. Each of the others must fail too, or have the right result.
func requireCaught(t *mpitest.T, c *mpi.Comm, what string, play func(d *mpi.Comm) (right bool, err error)) {
	requireCaughtOn(t, c, dup(t, c), what, play)
	d := dup(t, c)
	warm(t, d)
	barrier(t, c)
	requireCaughtOn(t, c, d, what+" when warm", play)
}

func requireCaughtOn(t *mpitest.T, c, d *mpi.Comm, what string, play func(d *mpi.Comm) (right bool, err error)) {
	right, err := play(d)
	caught := errors.Is(err, mpi.ErrMismatch)
	require.True(t, err == nil && right || caught || errors.Is(err, mpi.ErrRevoked), "%s: right is %v, with %v", what, right, err)
	caught, err = mpi.AllreduceOne(c, caught, mpi.Or)
	require.NoError(t, err)
	require.True(t, caught, "%s: nobody noticed", what)
	require.ErrorIs(t, errOf(mpi.Recv[byte](d, nil, mpi.AnySource, 0)), mpi.ErrRevoked)
	require.NoError(t, d.Free())
}

// disagree gives one rank another length in each collective that has one.
func disagree(t *mpitest.T, c *mpi.Comm, pairs ...[2]int) {
	for i, k := range collectives {
		for j, lengths := range pairs {
			if k.name == "BcastAlloc" || lengths[0]*c.Size() > 100_000 && i > 2 {
				continue
			}
			requireCaught(t, c, k.name, func(d *mpi.Comm) (bool, error) {
				// Ranks 0 and 1 have blocks of every varied kind that are not empty.
				x := newTrial(d, lengths[0], i+j)
				if x.unknown = false; k.name[len(k.name)-1] == 'v' {
					x.root = 1
				}
				odd := (i + j) % 2 * (c.Size() - 1)
				if k.name[len(k.name)-1] == 'v' {
					odd = 0
				}
				if c.Rank() == odd {
					x.n = lengths[1]
				}
				got, want, err := k.play(x)
				return slices.Equal(got, want), err
			})
		}
	}
}

func TestRanksThatDisagreeOnALengthFail(t *testing.T) {
	mpitest.Run(t, 3, func(t *mpitest.T, c *mpi.Comm) {
		disagree(t, c, [2]int{2, 3}, [2]int{4000, 1}, [2]int{4000, 4001})
		requireWorks(t, c)
	})
	onEveryShape(t, func(t *mpitest.T, c *mpi.Comm) {
		pairs := [][2]int{{2, 0}, {0, 3000}, {3000, 1}, {3000, 6000}, {1, 200}, {50_000, 100_000}}
		disagree(t, c, pairs[:scale(4, len(pairs))]...)
	})
}

func TestRanksThatDisagreeOtherwiseFail(t *testing.T) {
	mpitest.Run(t, 2, func(t *mpitest.T, c *mpi.Comm) {
		for _, n := range []int{1, 20_000} {
			ints, floats, bytes := make([]int, n), make([]float64, n), make([]byte, 8*n)
			for what, other := range []func(d *mpi.Comm) error{
				func(d *mpi.Comm) error { return mpi.Allreduce(d, floats, floats, mpi.Sum) },
				func(d *mpi.Comm) error { return mpi.Allreduce(d, bytes, bytes, mpi.Sum) },
				func(d *mpi.Comm) error { return mpi.Allgather(d, make([]int, 2*n), ints) },
			} {
				requireCaught(t, c, []string{"type", "bytes", "operation"}[what], func(d *mpi.Comm) (bool, error) {
					if c.Rank() == 0 {
						return false, other(d)
					}
					return false, mpi.Allreduce(d, ints, ints, mpi.Sum)
				})
			}
		}
	})
}

func TestBlocksAreChecked(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: heap}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		type blocks = mpi.Blocks[int]
		data, one, ones := make([]int, 4), []int{0}, []int{1, 1}
		good := &blocks{Data: make([]int, 2), Counts: ones}
		for _, tc := range []struct {
			text string
			dst  *blocks
			src  []int
		}{
			{"nil", nil, one},
			{"1 counts for 2", &blocks{Data: data, Counts: ones[:1]}, one},
			{"1 offsets for 2", &blocks{Data: data, Counts: ones, Offsets: one}, one},
			{"block 1, of -1", &blocks{Data: data, Counts: []int{1, -1}}, one},
			{"block 1, of 9223372036854775807", &blocks{Data: data, Counts: []int{1, 1<<63 - 1}}, one},
			{"from -1", &blocks{Data: data, Counts: ones, Offsets: []int{0, -1}}, one},
			{"from 4, is outside a buffer of 4", &blocks{Data: data, Counts: ones, Offsets: []int{4, 0}}, one},
			{"own block", &blocks{Data: data, Counts: ones}, nil},
			{"blocks 1 and 0 of dst overlap", &blocks{Data: data, Counts: []int{2, 2}, Offsets: []int{1, 0}}, make([]int, 2)},
			{"dst and src overlap", &blocks{Data: data, Counts: ones}, data[1-c.Rank():][:1]},
			{"dst and src overlap", &blocks{Data: data[:0]}, data[3:]},
		} {
			assertAll(t, mpi.ErrArgument, tc.text, map[string]error{
				"Allgatherv": mpi.Allgatherv(c, tc.dst, tc.src),
				"Gatherv":    mpi.Gatherv(c, tc.dst, tc.src, c.Rank()),
			})
		}
		assertAll(t, mpi.ErrArgument, "", map[string]error{
			"no counts":   mpi.Scatterv(c, one, &blocks{Data: data}, c.Rank()),
			"no source":   errOf(mpi.ScattervAlloc[int](c, nil, c.Rank())),
			"no dst":      mpi.Alltoallv(c, nil, good),
			"no src":      mpi.Alltoallv(c, good, nil),
			"overlapping": mpi.Alltoallv(c, &blocks{Data: good.Data, Counts: ones}, good),
		})
		requireWorks(t, c)
	})
}
