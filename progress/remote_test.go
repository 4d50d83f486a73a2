package progress_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

func requireUntouched(t require.TestingT, buf []byte) {
	require.Equal(t, len(buf), bytes.Count(buf, []byte{0}), "bytes that are untouched")
}

// The first round meets the target's checks, and the second those of a lease.
func TestBadRemoteAccessTouchesNothing(t *testing.T) {
	run(t, pair, func(r *rig) {
		const size = 300_000
		for _, shared := range []bool{false, true} {
			memory, m, keys := r.expose(size, shared, everyAccess)
			readOnly, _, readKeys := r.expose(size, shared, progress.Read)
			peer, src, dst := 1-r.rank, mpitest.Payload(size, 1), make([]byte, size)
			at := func(key progress.Key, offset int) progress.Remote {
				return progress.Remote{Rank: peer, Key: key, Offset: offset}
			}
			key, readKey := keys[peer], readKeys[peer]
			for range 2 {
				for name, post := range map[string]posting{
					"no key":            r.put(src[:8], at(0, 0)),
					"own key":           r.put(src, at(m.Key(), 0)),
					"put past the end":  r.put(src, at(key, 1)),
					"put beyond":        r.put(src[:8], at(key, math.MaxInt)),
					"get past the end":  r.get(dst, at(key, 1)),
					"get beyond":        r.get(dst[:0], at(key, size+1)),
					"add past the end":  r.add(nil, at(key, size), 1),
					"put to read-only":  r.put(src, at(readKey, 0)),
					"add to read-only":  r.add(nil, at(readKey, 0), 1),
					"get with a no key": r.get(dst, at(key+1<<40, 0)),
				} {
					err := r.try(post)
					require.ErrorIs(r.t, err, progress.ErrAccess, name)
					var blamed *progress.PeerError
					require.ErrorAs(r.t, err, &blamed)
					require.Equal(r.t, peer, blamed.Peer)
				}
				require.ErrorIs(r.t, r.try(r.put(src, at(key, -1))), progress.ErrArgument)
				require.ErrorIs(r.t, r.try(r.add(nil, at(key, 4), 1)), progress.ErrArgument)
				require.ErrorIs(r.t, r.try(func(o progress.PostOptions) (progress.Outcome, error) {
					return r.PutNotify(src, at(key, 0), 3, 0, o)
				}), progress.ErrHandler)
				r.do(r.get(dst[:8], at(key, 0)))
				r.do(r.get(dst[:8], at(readKey, 0)))
			}
			r.barrier()
			require.NoError(r.t, m.Deregister())
			require.ErrorIs(r.t, m.Deregister(), progress.ErrArgument)
			r.barrier()
			require.ErrorIs(r.t, r.try(r.put(src, at(key, 0))), progress.ErrAccess)
			r.barrier()
			requireUntouched(r.t, memory)
			requireUntouched(r.t, readOnly)
			requireUntouched(r.t, dst)
		}
	})
}

// Every rank adds through every device, some of them by the back end, some by the
// processor and some by the target.
func TestOneRegistrationIsAtomicOnEveryDevice(t *testing.T) {
	const ranks, devices, adds = 3, 4, 25
	run(t, mpitest.Job{Ranks: ranks, Options: []mpi.Option{mpi.WithDevices(devices)}}, func(r *rig) {
		for _, shared := range []bool{false, true} {
			memory, m, keys := r.expose(8, shared, progress.Atomic)
			seen := make([]int32, ranks*devices*adds)
			var wg sync.WaitGroup
			for lane := range devices {
				wg.Go(func() {
					own := *r
					own.Channel, _ = r.engine.Open(0, lane)
					own.events = r.engine.NewQueue()
					for range adds {
						var old uint64
						if assert.NoError(r.t, own.try(own.add(&old, progress.Remote{Key: keys[0]}, 1))) {
							seen[old]++
						}
					}
				})
			}
			wg.Wait()
			require.NoError(r.t, mpi.Allreduce(r.world, seen, seen, mpi.Sum))
			for old, times := range seen {
				require.EqualValues(r.t, 1, times, "the value %d", old)
			}
			require.NoError(r.t, m.Deregister())
			if r.rank == 0 {
				require.EqualValues(r.t, len(seen), binary.NativeEndian.Uint64(memory))
			}
		}
	})
}

func TestDeregisterWaitsForPutsUnderWay(t *testing.T) {
	run(t, pair, func(r *rig) {
		const size = 300_000
		for _, shared := range []bool{false, true} {
			memory, m, keys := r.expose(size, shared, progress.Write)
			if r.rank == 1 {
				r.barrier()
				require.NoError(r.t, m.Deregister())
				clear(memory)
				r.barrier()
				requireUntouched(r.t, memory)
				continue
			}
			put := r.put(mpitest.Payload(size, 1), progress.Remote{Rank: 1, Key: keys[1]})
			r.do(put)
			r.barrier()
			var err error
			for err == nil {
				err = r.try(put)
			}
			require.ErrorIs(r.t, err, progress.ErrAccess)
			r.barrier()
		}
	})
}

func TestMapGivesSharedMemoryOnly(t *testing.T) {
	run(t, pair, func(r *rig) {
		peer := 1 - r.rank
		for _, shared := range []bool{false, true} {
			memory, _, keys := r.expose(100, shared, progress.Read|progress.Write)
			own, err := r.Map(r.rank, keys[r.rank])
			require.NoError(r.t, err)
			require.Same(r.t, &memory[0], &own[0])
			theirs, err := r.Map(peer, keys[peer])
			require.NoError(r.t, err)
			if transport := r.t.Backend.Transport; !shared || transport == "tcp" || transport == "verbs" {
				require.Nil(r.t, theirs)
			} else if transport == "shm" || mpitest.Plain(r.t.Backend) {
				mpitest.Fill(theirs, peer)
				r.barrier()
				mpitest.RequirePayload(r.t, memory, 100, r.rank)
			}
		}
		_, err := r.Map(peer, 0)
		require.ErrorIs(r.t, err, progress.ErrAccess)
		r.barrier()
	})
}

// lostTarget has rank 0 keep posting to rank 1, which leaves by the given means.
func lostTarget(t *testing.T, leave error, want error) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		err := mpi.Run(2, func(world *mpi.Comm) error {
			c := world.Channel()
			e := c.Engine()
			const size = 300_000
			m, err := e.Register(make([]byte, 3*size), everyAccess)
			require.NoError(t, err)
			require.NoError(t, c.Handle(0, progress.Handler(func(progress.Event) {})))
			key := []progress.Key{m.Key()}
			require.NoError(t, mpi.Bcast(world, key, 1))
			at := func(part int) progress.Remote { return progress.Remote{Rank: 1, Key: key[0], Offset: part * size} }
			to, buf := progress.Target{Rank: 1}, make([]byte, size)
			r := &rig{Channel: c}
			posts := []posting{r.put(buf, at(0)), r.get(make([]byte, size), at(1)), r.add(nil, at(2), 1), r.active(buf, to, buf)}
			var wg, started sync.WaitGroup
			for _, post := range posts[:len(posts)*(1-world.Rank())] {
				started.Add(1)
				wg.Go(func() {
					done, first := e.NewSync(1), sync.OnceFunc(started.Done)
					var err error
					for ; err == nil; first() {
						var outcome progress.Outcome
						if outcome, err = insist(post, progress.PostOptions{Completion: done}); outcome == progress.Posted {
							_, err = done.Wait(t.Context())
						}
					}
					assert.ErrorIs(t, err, want)
					assert.ErrorContains(t, err, "rank 1")
				})
			}
			if started.Wait(); world.Rank() == 1 {
				_, err := mpi.Recv[byte](world, nil, 0, 0)
				assert.NoError(t, err)
				return leave
			}
			assert.NoError(t, mpi.Send[byte](world, nil, 1, 0))
			wg.Wait()
			return m.Deregister()
		}, options()...)
		require.ErrorIs(t, err, leave)
	})
}

func TestTargetThatClosesGivesErrors(t *testing.T) { lostTarget(t, nil, progress.ErrClosed) }
func TestTargetThatFailsGivesErrors(t *testing.T)  { lostTarget(t, assert.AnError, progress.ErrFailed) }
