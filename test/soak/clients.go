package soak

import (
	"context"
	"sync/atomic"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/mpitest"
)

// A parcel is a payload that says which it is, and how much further it has to go.
type parcel struct {
	Size, ID, Hops int
	Data           []byte
}

func (p parcel) verify() error { return mpitest.CheckPayload(p.Data, p.Size, p.ID) }

// onward turns a parcel that the caller owns into that of the next hop.
func (p parcel) onward() parcel {
	return parcel{p.Size, p.ID + 1, p.Hops - 1, mpitest.Fill(p.Data, p.ID+1)}
}

// calls makes one for each of a plan's messages. Its handler calls on round a ring.
func calls(a *actor) {
	plan, node, ctx := a.traffic(), rpc.New(a.c), context.Background()
	var relay *rpc.Func[parcel, parcel]
	relay = rpc.Register(node, "relay", func(ctx context.Context, p parcel) (parcel, error) {
		if a.note(p.verify()); p.Hops == 0 {
			return p, nil
		}
		result, err := relay.Call(ctx, a.next(), p.onward())
		a.note(err) // The caller would get only its text.
		return result, err
	})
	var dropped atomic.Int64
	drop := rpc.Register(node, "drop", func(_ context.Context, p parcel) (rpc.None, error) {
		a.note(p.verify())
		dropped.Add(1)
		return rpc.None{}, nil
	})
	a.check(node.Start())

	var later []func()
	drops := 0
	for _, m := range plan {
		sent := m.id%4 == 0
		if sent && m.to == a.rank {
			drops++
		}
		if m.from != a.rank {
			continue
		}
		p := parcel{m.size, m.id, a.own.IntN(3), a.payload(m.size, m.id)}
		verify := func(result parcel, err error) {
			if clear(p.Data); !cancelled(err) {
				a.check(err)
				a.check(mpitest.CheckPayload(result.Data, m.size, m.id+p.Hops))
			}
		}
		switch style := a.own.IntN(4); {
		case sent:
			a.check(drop.Send(ctx, m.to, p))
			clear(p.Data)
		case style == 0:
			brief, cancel := context.WithTimeout(ctx, a.moment())
			verify(relay.Call(brief, m.to, p))
			cancel()
		default:
			future := relay.Go(ctx, m.to, p)
			later = append(later, func() { verify(future.Wait()) })
		}
	}
	runAll(later)
	a.check(node.Close())
	a.check(same("the number of calls", int(dropped.Load()), drops))
}

// taskGraph moves each of a plan's payloads along a chain of tasks, and counts the
// chains that end.
func taskGraph(a *actor) {
	type key struct{ Chain, Hops int }
	plan := a.traffic()
	g := taskgraph.New(a.c, taskgraph.WithWorkers(1+a.own.IntN(3)))
	parcels, ends := taskgraph.NewEdge[key, parcel](g, "parcels"), taskgraph.NewEdge[int, int](g, "ends")

	hop := taskgraph.NewTemplate[key](g, "hop")
	in, on, end := taskgraph.Take(hop, parcels), taskgraph.Emit(hop, parcels), taskgraph.Emit(hop, ends)
	hop.Body = func(t *taskgraph.Task, k key) error {
		p := in.Get(t)
		a.note(p.verify())
		if a.note(same("a parcel's hops", p.Hops, k.Hops)); p.Hops == 0 {
			taskgraph.Send(t, k.Chain, end.To(0))
		} else {
			taskgraph.Move(t, p.onward(), on.To(key{k.Chain, k.Hops - 1}))
		}
		return nil
	}
	total, result := taskgraph.NewTemplate[int](g, "total"), 0
	sum := taskgraph.Reduce(total, ends, func(x, y int) int { return x + y }, func(int) int { return len(plan) })
	total.Body = func(t *taskgraph.Task, _ int) error { result = sum.Get(t); return nil }

	payloads := make([][]byte, len(plan))
	for i, m := range plan {
		if m.from == a.rank {
			payloads[i] = a.payload(m.size, m.id)
		}
	}
	a.check(g.Run(context.Background(), func(t *taskgraph.Task) error {
		for i, m := range plan {
			if m.from == a.rank {
				taskgraph.Send(t, parcel{m.size, m.id, m.id % 4, payloads[i]}, parcels.To(key{i, m.id % 4}))
				clear(payloads[i])
			}
		}
		return nil
	}))
	result, err := mpi.AllreduceOne(a.c, result, mpi.Sum)
	a.check(err)
	a.check(same("the sum of the chains", result, len(plan)*(len(plan)-1)/2))
}
