package mpi_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// mapping chooses back ends on which ranks share memory.
func mapping(b mpitest.Backend) bool { return heap(b) || b.Transport == "shm" && mpitest.Plain(b) }

// Ranks run ahead, fall behind and sleep, through random collectives of every size
// that a board keeps in another place. Now and then one refuses a call.
func TestRandomCollectivesOnABoard(t *testing.T) {
	for name, options := range map[string][]mpi.Option{
		"spinning": nil,
		"sleeping": {mpi.WithSpin(0), mpi.WithEagerLimit(0)},
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Job{Ranks: 3, Options: options, Only: mapping}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
				common := rand.New(rand.NewPCG(mpitest.Seed(), 0))
				own := rand.New(rand.NewPCG(mpitest.Seed(), uint64(1+c.Rank())))
				for i := range scale(150, 20_000) {
					k, n := collectives[common.IntN(len(collectives))*common.IntN(2)], []int{0, 1, 4, 5, 342, 1365, 1366, 22_000}[common.IntN(8)]
					x := newTrial(c, n, i)
					if own.IntN(20) == 0 {
						dawdle(own)
					}
					refuser := common.IntN(30)
					if refuser < c.Size() {
						k, x.nonblocking = collectives[common.IntN(2)], false
					}
					if refuser == c.Rank() {
						x.root = -1
					}
					got, want, err := k.play(x)
					if err == nil || refuser >= c.Size() {
						require.NoError(t, err, "call %d, %s: %+v", i, k.name, x)
						require.True(t, slices.Equal(want, got), "call %d, %s: %+v", i, k.name, x)
					} else if refuser != c.Rank() {
						requireBlames(t, err, mpi.ErrRevoked, refuser)
					}
				}
			})
		})
	}
}

func TestRootRunsAheadOfASleeper(t *testing.T) {
	mpitest.Job{Ranks: 3, Only: mapping}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		warm(t, c)
		for _, n := range []int{1, 300, 3000} {
			if c.Rank() == 2 {
				time.Sleep(2 * time.Millisecond)
			}
			for i := range 40 {
				buf := spans(i, n, c.Rank(), c.Rank())
				require.NoError(t, mpi.Bcast(c, buf, 0))
				require.True(t, slices.Equal(spans(i, n, 0, 0), buf), "call %d of %d elements", i, n)
			}
		}
	})
}

func TestWaitOnABoardEnds(t *testing.T) {
	mpitest.Job{Ranks: 3, Only: mapping}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		d := dup(t, c)
		warm(t, d)
		warm(t, c)
		switch c.Rank() {
		case 0: // It provides both boards, and closes.
			requireRevoked(t, d)
			return
		case 1:
			t.Await("warm")
			view, cancel := within(d, time.Millisecond)
			defer cancel()
			require.ErrorIs(t, view.Barrier(), context.DeadlineExceeded)
		default:
			t.Announce("warm")
			require.Error(t, d.Barrier())
		}
		require.Error(t, c.Barrier())
	})
}

// More communicators get boards than a rank provides at a time, and freed ones are
// reused while the others are in use.
func TestBoardsAreRecycled(t *testing.T) {
	mpitest.Job{Ranks: 2, Only: mapping}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		var live []*mpi.Comm
		for i := range 80 {
			d := dup(t, c)
			if warm(t, d); i%2 == 0 {
				live = append(live, d)
				continue
			}
			checkAllreduce(t, d, 1+i)
			require.NoError(t, d.Free())
		}
		for i, d := range live {
			checkAllreduce(t, d, 1+i)
		}
	})
}
