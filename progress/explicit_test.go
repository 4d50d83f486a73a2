package progress_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/progress"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// By default, and on every back end, these sizes take the protocol named.
var sizes = map[string]int{"empty": 0, "inline": 8, "eager": 1000, "rendezvous": 300_000}

var sizeOrder = []string{"empty", "inline", "eager", "rendezvous"}

const everyAccess = progress.Read | progress.Write | progress.Atomic

// A rig is a rank's side of a test of the explicit API.
type rig struct {
	*progress.Channel
	t      *mpitest.T
	world  *mpi.Comm
	engine *progress.Engine
	rank   int
	// events takes those of operations that a test does not vary the completion of.
	events *progress.Queue
}

func run(t *testing.T, job mpitest.Job, body func(*rig)) {
	job.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		e := world.Channel().Engine()
		c, err := e.Open(1, 1)
		require.NoError(t, err)
		body(&rig{c, t, world, e, e.Rank(), e.NewQueue()})
	})
}

var pair = mpitest.Job{Ranks: 2}

func (r *rig) barrier() { require.NoError(r.t, r.world.Barrier()) }

func (r *rig) next(q *progress.Queue) progress.Event {
	var events [1]progress.Event
	_, err := q.Wait(context.Background(), events[:])
	require.NoError(r.t, err)
	return events[0]
}

// A posting is a post that lacks only its options.
type posting func(progress.PostOptions) (progress.Outcome, error)

// insist repeats a post while it answers Retry.
func insist(post posting, o progress.PostOptions) (progress.Outcome, error) {
	for {
		if outcome, err := post(o); outcome != progress.Retry || err != nil {
			return outcome, err
		}
	}
}

// try completes a post, and returns its error, whether that comes at once or later.
func (r *rig) try(post posting) error {
	outcome, err := insist(post, progress.PostOptions{Completion: r.events})
	if outcome == progress.Posted {
		return r.next(r.events).Err
	}
	return err
}

func (r *rig) do(post posting) { require.NoError(r.t, r.try(post)) }

// expose registers memory on every rank, from the shared heap if asked to, and
// returns it with all ranks' keys.
func (r *rig) expose(size int, shared bool, access progress.Access) ([]byte, *progress.Memory, []progress.Key) {
	buf := make([]byte, size)
	if shared {
		var err error
		buf, err = r.engine.Alloc(size)
		require.NoError(r.t, err)
	}
	m, err := r.engine.Register(buf, access)
	require.NoError(r.t, err)
	keys := make([]progress.Key, r.world.Size())
	require.NoError(r.t, mpi.Allgather(r.world, keys, []progress.Key{m.Key()}))
	return buf, m, keys
}

func (r *rig) put(src []byte, to progress.Remote) posting {
	return func(o progress.PostOptions) (progress.Outcome, error) { return r.Put(src, to, o) }
}

func (r *rig) get(dst []byte, from progress.Remote) posting {
	return func(o progress.PostOptions) (progress.Outcome, error) { return r.Get(dst, from, o) }
}

func (r *rig) add(old *uint64, at progress.Remote, delta uint64) posting {
	return func(o progress.PostOptions) (progress.Outcome, error) { return r.FetchAdd(old, at, delta, o) }
}

func (r *rig) active(data []byte, to progress.Target, parts ...[]byte) posting {
	return func(o progress.PostOptions) (progress.Outcome, error) { return r.PostActive(data, to, o, parts...) }
}
