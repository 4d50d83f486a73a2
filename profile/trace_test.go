package profile_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/profile"
)

// arrows counts those from each rank to each. It checks that no slices of a track
// overlap, and that each arrow runs forwards, between slices of the same message.
func (r record) arrows(t *testing.T) map[[2]int]int64 {
	const rounding = 1e-4
	tracks, tails, counts := map[int][]event{}, map[int]event{}, map[[2]int]int64{}
	enclosing := func(end event) event {
		i := slices.IndexFunc(tracks[end.Tid], func(e event) bool { return e.Ts <= end.Ts && end.Ts < e.Ts+e.Dur-rounding })
		require.GreaterOrEqual(t, i, 0, "%+v is in no slice", end)
		return tracks[end.Tid][i]
	}
	for _, e := range r.events {
		switch track := tracks[e.Tid]; e.Ph {
		case "X":
			if n := len(track); n > 0 {
				assert.LessOrEqual(t, track[n-1].Ts+track[n-1].Dur, e.Ts+rounding)
			}
			tracks[e.Tid] = append(track, e)
		case "s":
			tails[e.ID] = e
		case "f":
			tail := tails[e.ID]
			assert.Less(t, tail.Ts, e.Ts)
			if receive := enclosing(e); receive.Name != "Mprobe" {
				assert.Equal(t, enclosing(tail).Args, receive.Args)
			}
			counts[[2]int{tail.Pid - 1, e.Pid - 1}]++
		}
	}
	return counts
}

func TestArrowsFollowTheOrderOfMatching(t *testing.T) {
	const messages = 20
	r := run(t, 2, func(world *mpi.Comm) {
		var pending []mpi.Request
		for i := range messages {
			if world.Rank() == 0 { // Large ones complete after the small ones that follow them.
				pending = append(pending, mpi.Isend(world, make([]byte, i+i%2<<18), 1, 0))
			} else {
				pending = append(pending, mpi.Irecv(world, make([]byte, 1<<19), mpi.AnySource, mpi.AnyTag))
			}
		}
		check(mpi.WaitAll(pending...))
	})
	assert.Equal(t, map[[2]int]int64{{0, 1}: messages}, r.arrows(t))
}

func TestTraceIsBounded(t *testing.T) {
	r := run(t, 2, func(world *mpi.Comm) {
		for range 100 {
			check(world.Barrier())
		}
	}, mpi.WithTraceEvents(30))
	assert.Len(t, r.slices("Barrier"), 30)
	assert.True(t, slices.ContainsFunc(r.events, func(e event) bool { return e.Name == "85 later events are left out" }))
	assert.Equal(t, tally{"Barrier": {100, 0}}, tallyOf(r.Ranks[1], "world"))
}

func TestNamesAreBounded(t *testing.T) {
	const many = 17000
	r := run(t, 1, func(world *mpi.Comm) {
		world.SetLabel(strings.Repeat("é", many))
		for i := range many {
			world.StartSpan("step", fmt.Sprint(i)).End()
			c := must(world.Dup())
			check(c.Barrier())
			check(c.Free())
		}
	}, mpi.WithTraceEvents(1))
	rank := r.Ranks[0]
	kept := int64(len(rank.Communicators) - 2)
	assert.Less(t, kept, int64(many))
	assert.Equal(t, tally{"Barrier": {many - kept, 0}}, tallyOf(rank, profile.Others))
	world := tallyOf(rank, "world")
	assert.EqualValues(t, many, int64(len(world)-2)+world["span "+profile.Others][0])
	assert.Less(t, len(world), many)
	assert.Less(t, len(rank.Communicators[1].Label), many)
}

func TestNamesStayText(t *testing.T) {
	const name = "<script>\"}],\\\n %s{{data}}"
	r := run(t, 1, func(world *mpi.Comm) {
		world.SetLabel(name)
		world.StartSpan(name, name).End()
	})
	spans := r.slices(name + " " + name)
	require.Len(t, spans, 1)
	assert.Equal(t, name, spans[0].Args.Label)
	assert.Equal(t, tally{name + " " + name: {1, 0}}, tallyOf(r.Ranks[0], name))
}

func TestRemoteCallsAreSpans(t *testing.T) {
	r := run(t, 2, func(world *mpi.Comm) {
		ctx, node := context.Background(), rpc.New(world)
		double := rpc.Register(node, "double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })
		if check(node.Start()); world.Rank() == 0 {
			must(double.Call(ctx, 1, 1))
			must(double.Go(ctx, 1, 2).Wait())
			check(double.Send(ctx, 1, 3))
		}
		check(node.Close())
	})
	assert.Subset(t, tallyOf(r.Ranks[0], "rpc"), tally{"call double": {2, 0}, "wait for double": {2, 0}, "send double": {1, 0}})
	assert.Subset(t, tallyOf(r.Ranks[1], "rpc"), tally{"serve double": {3, 0}})
	call, served := r.slices("call double")[0], r.slices("serve double")[0]
	assert.Less(t, call.Ts, served.Ts)
	assert.Less(t, served.Ts, call.Ts+call.Dur)
}

func TestTasksAreSpans(t *testing.T) {
	const steps = 10
	r := run(t, 2, func(world *mpi.Comm) {
		g := taskgraph.New(world)
		chain, step := taskgraph.NewEdge[int, int](g, "chain"), taskgraph.NewTemplate[int](g, "step")
		taskgraph.Read(step, chain)
		next := taskgraph.Emit(step, chain)
		step.KeyMap = func(i int) int { return i % 2 }
		step.Body = func(t *taskgraph.Task, i int) error {
			if i+1 < steps {
				taskgraph.Send(t, 0, next.To(i+1))
			}
			return nil
		}
		check(g.Run(context.Background(), func(t *taskgraph.Task) error {
			if world.Rank() == 0 {
				taskgraph.Send(t, 0, chain.To(0))
			}
			return nil
		}))
	})
	for _, rank := range r.Ranks {
		assert.Subset(t, tallyOf(rank, "world"), tally{"task step": {steps / 2, 0}, "task seed": {1, 0}})
	}
	assert.Len(t, r.slices("task step"), steps)
}
