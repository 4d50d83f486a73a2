package main

import (
	"time"

	tg "github.com/gompi/gompi/api/taskgraph"
)

// A benchmark builds a graph that does n of its unit, and returns this rank's seed.
type benchmark struct {
	name, unit string
	build      func(builder) seed
}

type seed = func(*tg.Task) error

const (
	tileSize = 512 << 10
	// A graph with this unit is run n times.
	wholeRun = "run"
)

var cases = []benchmark{
	{"ring", "hop", ring(0, 0)},
	{"ring-1ms", "hop", ring(0, time.Millisecond)},
	{"ring-tile", "hop", ring(tileSize, 0)},
	{"fan", "task", fan(0, nil)},
	{"fan-priority", "task", fan(0, func(k key) int { return k.Step * 7919 % 1024 })},
	{"fan-tile", "task", fan(tileSize, nil)},
	{"stencil", "step", stencil},
	{"broadcast", "round", rounds(8, false)},
	{"broadcast-tile", "round", rounds(tileSize, false)},
	{"close", "round", rounds(8, true)},
	{"reduce", "value of each rank", reduce},
	{"fence", wholeRun, func(builder) seed { return nil }},
	{"fence-ring", wholeRun, func(b builder) seed {
		b.n = 10
		return ring(0, 0)(b)
	}},
}

// A key says where its task runs.
type key struct{ Step, Rank int }

type builder struct {
	graph          *tg.Graph
	rank, ranks, n int
}

func (b builder) template(name string) *tg.Template[key] {
	tt := tg.NewTemplate[key](b.graph, name)
	tt.KeyMap = func(k key) int { return k.Rank % b.ranks }
	tt.Body = func(*tg.Task, key) error { return nil }
	return tt
}

// onRoot returns a seed that calls f on rank 0.
func (b builder) onRoot(f func(*tg.Task)) seed {
	return func(t *tg.Task) error {
		if b.rank == 0 {
			f(t)
		}
		return nil
	}
}

func add(a, b int) int { return a + b }

// compute keeps its core for a while.
func compute(d time.Duration) {
	for start, spent := time.Now(), time.Duration(0); spent < d; {
		spent = time.Since(start)
	}
}

// ring passes one value from each rank to the next, and computes for a while on each.
func ring(size int, work time.Duration) func(builder) seed {
	return func(b builder) seed {
		e, hop := tg.NewEdge[key, []byte](b.graph, "token"), b.template("hop")
		in, out := tg.Take(hop, e), tg.Emit(hop, e)
		hop.Body = func(t *tg.Task, k key) error {
			if work > 0 {
				compute(work)
			}
			if k.Step < b.n {
				tg.Move(t, in.Get(t), out.To(key{k.Step + 1, k.Rank + 1}))
			}
			return nil
		}
		return b.onRoot(func(t *tg.Task) { tg.Move(t, make([]byte, size), e.To(key{})) })
	}
}

// fan has rank 0 make tasks for the others in turn, as fast as it can.
func fan(size int, priority func(key) int) func(builder) seed {
	return func(b builder) seed {
		e, leaf := tg.NewEdge[key, []byte](b.graph, "value"), b.template("leaf")
		tg.Read(leaf, e)
		leaf.Priority = priority
		value := make([]byte, size)
		return b.onRoot(func(t *tg.Task) {
			for i := range b.n {
				tg.Share(t, value, e.To(key{i, 1 + i%max(b.ranks-1, 1)}))
			}
		})
	}
}

// stencil has a task on each rank wait for those of the last step on both sides.
func stencil(b builder) seed {
	e, cell := tg.NewEdge[key, int](b.graph, "halo"), b.template("cell")
	tg.Reduce(cell, e, add, func(key) int { return 2 })
	out := tg.Emit(cell, e)
	cell.Body = func(t *tg.Task, k key) error {
		if k.Step < b.n {
			tg.Send(t, 1, out.To(key{k.Step + 1, (k.Rank + 1) % b.ranks}, key{k.Step + 1, (k.Rank + b.ranks - 1) % b.ranks}))
		}
		return nil
	}
	return func(t *tg.Task) error {
		tg.Send(t, 1, e.To(key{0, b.rank}, key{0, b.rank}))
		return nil
	}
}

// rounds has rank 0 broadcast to a task on each rank, and go on once all have answered.
// If closed, each of those tasks has an input that rank 0 also closes.
func rounds(size int, closed bool) func(builder) seed {
	return func(b builder) seed {
		down, up := tg.NewEdge[key, []byte](b.graph, "down"), tg.NewEdge[key, int](b.graph, "up")
		root, leaf := b.template("root"), b.template("leaf")
		tg.Reduce(root, up, add, func(key) int { return b.ranks })
		if closed {
			tg.Reduce(leaf, down, func(a, _ []byte) []byte { return a }, nil)
		} else {
			tg.Read(leaf, down)
		}
		spread, answer := tg.Emit(root, down), tg.Emit(leaf, up)
		value, leaves := make([]byte, size), make([]key, b.ranks)
		root.Body = func(t *tg.Task, k key) error {
			if k.Step == b.n {
				return nil
			}
			for rank := range leaves {
				leaves[rank] = key{k.Step, rank}
			}
			to := spread.To(leaves...)
			if tg.Share(t, value, to); closed {
				tg.Close(t, to)
			}
			return nil
		}
		leaf.Body = func(t *tg.Task, k key) error {
			tg.Send(t, 1, answer.To(key{k.Step + 1, 0}))
			return nil
		}
		return func(t *tg.Task) error {
			tg.Send(t, 1, up.To(key{}))
			return nil
		}
	}
}

// reduce has all ranks send values to one task, as fast as they can.
func reduce(b builder) seed {
	e := tg.NewEdge[key, int](b.graph, "terms")
	tg.Reduce(b.template("sum"), e, add, func(key) int { return b.ranks * b.n })
	return func(t *tg.Task) error {
		for range b.n {
			tg.Send(t, 1, e.To(key{}))
		}
		return nil
	}
}
