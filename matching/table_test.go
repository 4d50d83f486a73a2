package matching

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type entry = Entry[int]

// A model is MPI's definition of matching: two lists, searched from the front.
type model struct{ messages, receives []*entry }

func take(list *[]*entry, remove bool, fits func(*entry) bool) *entry {
	i := slices.IndexFunc(*list, fits)
	if i < 0 {
		return nil
	}
	e := (*list)[i]
	if remove {
		*list = slices.Delete(*list, i, i+1)
	}
	return e
}

func (m *model) message(k Key, remove bool) *entry {
	return take(&m.messages, remove, func(e *entry) bool { return k.Fits(e.Key) })
}

func (m *model) receive(k Key) *entry {
	return take(&m.receives, true, func(e *entry) bool { return e.Key.Fits(k) })
}

func (m *model) remove(e *entry) bool {
	is := func(x *entry) bool { return x == e }
	return take(&m.messages, true, is) != nil || take(&m.receives, true, is) != nil
}

// under reports whether an entry of list has the key k, or a wildcard that fits it.
func under(list []*entry, k Key) bool {
	return slices.ContainsFunc(list, func(e *entry) bool { return e.Key.Fits(k) })
}

// checkRun takes up to n receives through the run of k, and returns how many.
func (m *model) checkRun(t *testing.T, table *Table[int], k Key, n int) (taken int) {
	run, ok := table.Run(k)
	require.Equal(t, under(m.receives, k) && !table.inOrder(k), ok)
	if !ok {
		return 0
	}
	defer run.Close()
	for e := run.First(); taken < n; taken++ {
		require.Same(t, m.receive(k), e)
		if e == nil {
			break
		}
		e = run.Take(e)
	}
	return taken
}

func TestAgreesWithListModel(t *testing.T) {
	grew, lifted, longestRun := false, false, 0
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		table, want := New[int](), new(model)
		tags := []int64{2, 40, 2000}[seed%3]
		var all []*entry
		for step := range 16000 {
			k := Key{Scope: rng.Uint64N(2), Source: rng.Int32N(3), Tag: rng.Int64N(tags)}
			open := k
			if step%8000 < 1500 && step > 500 { // Wildcards come in spells.
				open = k.widen(rng.IntN(shapes))
			}
			wasOrdered := table.ordered.Load()
			e := &entry{Value: step}
			var got, expected *entry
			switch op := rng.IntN(14); {
			case op < 4:
				e.Key = k
				if got, expected = table.Arrive(e, uint64(step)), want.receive(k); expected == nil {
					want.messages = append(want.messages, e)
				}
			case op < 8:
				e.Key = open
				if got, expected = table.Post(e.Key, e), want.message(open, true); expected == nil {
					want.receives = append(want.receives, e)
				}
			case op == 8:
				got, expected = table.TakeReceive(k), want.receive(k)
			case op == 9:
				got, expected = table.TakeMessage(open), want.message(open, true)
			case op == 10:
				found := table.Peek(open, e, func(m *entry) { got = m })
				require.Equal(t, got != nil, found)
				if expected = want.message(open, false); expected == nil {
					want.receives = append(want.receives, e)
				}
			case op == 11: // While wildcards are in use, the table may not know.
				vacant := !under(want.messages, k) && !under(want.receives, k)
				require.Equal(t, vacant && !table.inOrder(k), table.Vacant(k), "seed %d, step %d", seed, step)
			case op == 12:
				longestRun = max(longestRun, want.checkRun(t, table, k, rng.IntN(4)))
			case len(all) > 0:
				old := all[rng.IntN(len(all))]
				require.Equal(t, want.remove(old), table.Remove(old), "seed %d, step %d", seed, step)
			}
			if got != expected {
				t.Fatalf("seed %d, step %d: got %+v, want %+v", seed, step, got, expected)
			}
			all = append(all, e)
			lifted = lifted || wasOrdered&^table.ordered.Load() != 0
		}
		require.Len(t, table.Select(func(*entry) bool { return true }), len(want.messages)+len(want.receives))
		grew = grew || len(*table.buckets.Load()) > firstBuckets
	}
	assert.True(t, grew, "no run made the table grow")
	assert.True(t, lifted, "no run returned to the fast path")
	assert.Equal(t, 3, longestRun, "receives taken under one lock")
}

// Each sender's messages must pair with its receives one to one and in order,
// while the table grows and wildcards come and go.
func TestConcurrentMatchingKeepsOrder(t *testing.T) {
	const senders, count = 4, 20000
	table := New[int]()
	var pairs atomic.Int64
	pair := func(mine, other *entry) {
		if other != nil {
			pairs.Add(1)
			if mine.Value != other.Value {
				t.Errorf("entry %d met entry %d", mine.Value, other.Value)
			}
		}
	}
	var wg sync.WaitGroup
	for source := range int32(senders) {
		key := func(i int) Key { return Key{Source: source, Tag: int64(i % 3000)} }
		wg.Go(func() {
			for i := range count {
				m := &entry{Key: key(i), Value: i}
				pair(m, table.Arrive(m, uint64(i)))
			}
		})
		wg.Go(func() {
			for i := range count {
				r := &entry{Key: key(i), Value: i}
				if i%7000 == 6999 {
					r.Key.Tag = Any
				}
				pair(r, table.Post(r.Key, r))
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, senders*count, pairs.Load())
}

func TestMatchingAllocatesNothing(t *testing.T) {
	table := New[int]()
	for _, k := range []Key{{Tag: 1}, {Source: Any, Tag: Any}} {
		r := &entry{Key: k}
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			table.Post(r.Key, r)
			table.TakeReceive(Key{Tag: 1})
		}))
	}
}

// BenchmarkMatch posts and matches on each core's own keys. Run it with
// -cpu 1,2 to compare the bucket locks with one lock around the table.
func BenchmarkMatch(b *testing.B) {
	for _, single := range []bool{false, true} {
		b.Run(fmt.Sprintf("singleLock=%v", single), func(b *testing.B) {
			table := New[int]()
			var mu sync.Mutex
			var cores atomic.Int64
			locked := func(f func()) {
				if single {
					mu.Lock()
					defer mu.Unlock()
				}
				f()
			}
			b.RunParallel(func(pb *testing.PB) {
				r, base := &new([3]entry)[1], 32*(cores.Add(1)-1) // Padded on both sides.
				for i := int64(0); pb.Next(); i++ {
					r.Key.Tag = base + i%8
					locked(func() { table.Post(r.Key, r) })
					locked(func() { table.TakeReceive(r.Key) })
				}
			})
		})
	}
}
