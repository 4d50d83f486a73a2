package taskgraph_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	tg "github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/mpitest"
)

// Endless chains run within rank 0 and between all ranks, and a task waits for its
// context, when a task on rank 1 fails. The graph then runs again.
func TestFailureEndsTheRunEverywhere(t *testing.T) {
	boom := errors.New("boom")
	mpitest.Run(t, 3, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world, tg.WithWorkers(2))
		local, stay := chain(g, 1, math.MaxInt, func(int) { runtime.Gosched() })
		local.KeyMap = func(int) int { return 0 }
		_, wander := chain(g, 2, math.MaxInt, func(int) {})
		e, tt := tg.NewEdge[int, none](g, "e"), tg.NewTemplate[int](g.Part("part"), "bad")
		tg.Read(tt, e)
		tt.KeyMap = cyclic(world)
		for _, c := range []struct {
			text string
			fail func() error
		}{
			{"boom", func() error { return boom }},
			{"panic: bang\n\ngoroutine", func() error { panic("bang") }},
			{"runtime.Goexit", func() error { runtime.Goexit(); return nil }},
			{"\ufffd", func() error { return errors.New("\ufffd\xff") }},
		} {
			tt.Body = func(task *tg.Task, k int) error {
				if k == 4 {
					return c.fail()
				}
				<-task.Context().Done()
				return task.Context().Err()
			}
			err := run(g, world, func(task *tg.Task) { tg.Send(task, none{}, stay.To(0), wander.To(0), e.To(2, 4)) })
			require.ErrorContains(t, err, "taskgraph: rank 1: task part/bad(4): "+c.text)
			assert.ErrorAs(t, err, new(*tg.Error))
			assert.Equal(t, c.text == "boom" && world.Rank() == 1, errors.Is(err, boom))
		}
		assert.NoError(t, g.Run(context.Background(), nil))
	})
}

func TestContextEndsTheRun(t *testing.T) {
	mpitest.Job{Ranks: 3, Only: mpitest.InProcess}.Run(t, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world)
		link, e := chain(g, 1, math.MaxInt, func(int) { runtime.Gosched() })
		link.KeyMap = func(int) int { return 0 }
		// The context of an idle rank ends: during an endless chain, then just as a run
		// ends by itself, and then before one starts.
		for round := range 10 {
			ctx, cancel := context.WithCancel(context.Background())
			if round == 9 && world.Rank() == 2 {
				cancel()
			}
			err := g.Run(ctx, func(task *tg.Task) error {
				if world.Rank() == 2 {
					go cancel()
				} else if round == 0 {
					tg.Send(task, none{}, e.To(0))
				}
				return nil
			})
			cancel()
			if round == 0 || round == 9 || total(t, world, int64(min(1, len(errorText(err))))) > 0 {
				assert.ErrorContains(t, err, "context canceled")
				assert.True(t, world.Rank() != 2 || errors.Is(err, context.Canceled), err)
			}
		}
		assert.NoError(t, world.Barrier())
	})
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestJobFailureEndsTheRun(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, options func() []mpi.Option) {
		var errs [3]error
		require.Error(t, mpi.Run(3, func(world *mpi.Comm) error {
			g := tg.New(world, tg.WithWorkers(2))
			_, e := chain(g, 1, math.MaxInt, func(k int) {
				if k == 50 {
					_ = world.Abort(3)
				}
			})
			errs[world.Rank()] = run(g, world, func(task *tg.Task) { tg.Send(task, none{}, e.To(0, 1000)) })
			return nil
		}, options()...))
		for _, err := range errs {
			assert.ErrorIs(t, err, mpi.ErrFailed)
		}
	})
}

func TestMissingInputs(t *testing.T) {
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		g := tg.New(world)
		a, b, c := tg.NewEdge[int, int](g, "a"), tg.NewEdge[int, int](g, "b"), tg.NewEdge[int, int](g, "c")
		tt := sink(g, world, a, tg.Read, func(int, int) { t.Errorf("a task ran") })
		tg.Reduce(tt, b, add, func(int) int { return 3 })
		tg.Reduce(tt, c, add, nil)
		assert.EqualError(t, run(g, world, func(task *tg.Task) {
			tg.Send(task, 1, a.To(0), b.To(0, 0, 1, 1, 1), c.To(1))
			tg.Close(task, c.To(0))
		}), `taskgraph: tasks left with missing inputs: 2
	rank 0: task sink(0) lacks b (2 of 3 values)
	rank 1: task sink(1) lacks a, c (not closed, after 1 values)`)

		err := run(g, world, func(task *tg.Task) {
			for k := range 100 {
				tg.Send(task, 1, a.To(k))
			}
		})
		left, ok := errors.AsType[*tg.IncompleteError](err)
		require.True(t, ok, err)
		assert.Equal(t, 100, left.Count)
		assert.Len(t, left.Tasks, 16)
		assert.ErrorContains(t, err, "and 84 more")
		assert.NoError(t, g.Run(context.Background(), nil), "they are forgotten")
	})
}

// A rig has a template with two inputs, to which a case adds its mistake.
type rig struct {
	*tg.Graph
	world       *mpi.Comm
	sink        *tg.Template[int]
	plain, open *tg.Edge[int, int]
}

func TestMistakes(t *testing.T) {
	type seed = func(*tg.Task)
	idle := func(*tg.Task) {}
	cases := []struct {
		text  string
		build func(r rig) seed
	}{
		{"template t has no Body", func(r rig) seed { tg.NewTemplate[int](r.Graph, "t"); return idle }},
		{"template t has no input", func(r rig) seed { tg.NewTemplate[int](r.Graph, "t").Body = r.sink.Body; return idle }},
		{"keys of template t hold a float64", func(r rig) seed { tg.NewTemplate[[2]float64](r.Graph, "t"); return idle }},
		{"keys of template t hold a *int", func(r rig) seed { tg.NewTemplate[struct{ p *int }](r.Graph, "t"); return idle }},
		{"no function to fold", func(r rig) seed { tg.Reduce(r.sink, r.open, nil, nil); return idle }},
		{"different graphs", func(r rig) seed { tg.Read(r.sink, tg.NewEdge[int, int](tg.New(r.world), "e")); return idle }},
		{"payload of int cannot travel", func(r rig) seed { tg.Split[int, int, *int](r.Graph, nil, nil); return idle }},
		{"rank 1: invalid argument: its graph differs", func(r rig) seed {
			if r.world.Rank() == 0 {
				tg.NewEdge[int, int](r.Graph, "e")
			} else {
				tg.NewEdge[int, float64](r.Graph, "e")
			}
			return idle
		}},
		{"input plain of task sink(1) got more values than the 1", func(r rig) seed {
			return func(t *tg.Task) { tg.Send(t, 0, r.plain.To(1, 1)) }
		}},
		{"was given a count or closed twice", func(r rig) seed {
			return func(t *tg.Task) { tg.Expect(t, 1, r.open.To(1)); tg.Close(t, r.open.To(1)) }
		}},
		{"was told to expect 1 values, and has 2", func(r rig) seed {
			return func(t *tg.Task) { tg.Send(t, 0, r.open.To(0, 0)); tg.Expect(t, 1, r.open.To(0)) }
		}},
		{"was told to expect -1 values", func(r rig) seed { return func(t *tg.Task) { tg.Expect(t, -1, r.open.To(1)) } }},
		{"has a count of -1", func(r rig) seed {
			tg.Reduce(r.sink, r.plain, add, func(int) int { return -1 })
			return func(t *tg.Task) { tg.Send(t, 0, r.plain.To(1)) }
		}},
		{"no input that reduces", func(r rig) seed { return func(t *tg.Task) { tg.Close(t, r.plain.To(1)) } }},
		{"edge e leads to no input", func(r rig) seed {
			e := tg.NewEdge[int, int](r.Graph, "e")
			return func(t *tg.Task) { tg.Send(t, 0, e.To(1)) }
		}},
		{"puts task sink(-1) on rank -1 of 2", func(r rig) seed { return func(t *tg.Task) { tg.Send(t, 0, r.plain.To(-1)) } }},
		{"key maps disagree", func(r rig) seed {
			r.sink.KeyMap = func(int) int { return 1 - r.world.Rank() }
			return func(t *tg.Task) { tg.Send(t, 0, r.plain.To(0)) }
		}},
		{"an output of sink, which is not its own", func(r rig) seed {
			out := tg.Emit(r.sink, r.plain)
			return func(t *tg.Task) { tg.Send(t, 0, out.To(0)) }
		}},
		{"read by a task that is not one of its own", func(r rig) seed {
			in := tg.Read(r.sink, r.plain)
			return func(t *tg.Task) { in.Get(t) }
		}},
		{"rank 1: panic: in fold", func(r rig) seed {
			tg.Reduce(r.sink, r.open, func(int, int) int { panic("in fold") }, nil)
			return func(t *tg.Task) { tg.Send(t, 0, r.open.To(1, 1)); tg.Send(t, 0, r.open.To(1)) }
		}},
		{"codec failed", func(r rig) seed {
			e := tg.NewEdge[int, chan int](r.Graph, "e")
			sink(r.Graph, r.world, e, tg.Read, nil)
			return func(t *tg.Task) { tg.Share(t, make(chan int), e.To(1)) }
		}},
		{"running already", func(r rig) seed { return func(t *tg.Task) { panic(r.Run(t.Context(), nil)) } }},
	}
	onHeap(t, 2, func(t *mpitest.T, world *mpi.Comm) {
		for _, c := range cases {
			g := tg.New(world)
			r := rig{g, world, nil, tg.NewEdge[int, int](g, "plain"), tg.NewEdge[int, int](g, "open")}
			r.sink = sink(g, world, r.plain, tg.Read, func(int, int) {})
			tg.Reduce(r.sink, r.open, add, nil)
			assert.ErrorContains(t, run(g, world, c.build(r)), c.text)
		}
		assert.ErrorIs(t, run(tg.New(world, tg.WithWorkers(0)), world, idle), mpi.ErrArgument)
		assert.ErrorIs(t, run(tg.New(nil), world, idle), mpi.ErrArgument)
	})
}
