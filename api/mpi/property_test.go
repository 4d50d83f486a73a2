package mpi_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

// A program is a number of threads, each a list of messages. Every rank plays its
// part in each thread on one goroutine, in the list's order, so none deadlocks.
//
// Threads that use wildcard tags have a communicator to themselves. The others
// share the world, and own the tags that equal their number modulo the count.
type program struct {
	index   uint64
	ranks   int
	options []mpi.Option
	threads [][]message
}

type message struct{ id, from, to, tag, size int }

func randomProgram(seed, index uint64) program {
	random := rand.New(rand.NewPCG(seed, index))
	pick := func(values ...int) int { return values[random.IntN(len(values))] }
	p := program{index: index, ranks: 2 + random.IntN(3), threads: make([][]message, 2+random.IntN(5))}
	p.options = []mpi.Option{
		mpi.WithDevices(pick(1, 2, 3)),
		mpi.WithInlineLimit(pick(-1, 0, 16)),
		mpi.WithEagerLimit(pick(-1, -1, 0, 50, 64<<10)),
		mpi.WithUnexpectedBudget(pick(0, 8<<10, 256<<10, 64<<20)),
		mpi.WithPackets(pick(16, 64, 4096)),
	}
	if random.IntN(3) == 0 {
		p.options = append(p.options, mpi.WithSpin(0))
	}
	for id := range 200 {
		i := random.IntN(len(p.threads))
		p.threads[i] = append(p.threads[i], message{
			id: id, from: random.IntN(p.ranks), to: random.IntN(p.ranks),
			tag: i + len(p.threads)*random.IntN(3), size: random.IntN(1 << random.IntN(19)),
		})
	}
	return p
}

// A player is one rank's part in one thread.
type player struct {
	*mpitest.T
	c      *mpi.Comm
	random *rand.Rand
	// private is set if the thread has c to itself.
	private bool
	// unfinished ends each operation that was left running.
	unfinished []func()
}

func (p *player) send(m message) {
	buf := mpitest.Payload(m.size, m.id)
	switch way := p.random.IntN(5); {
	case way < 2 || m.to == m.from:
		r := mpi.Isend(p.c, buf, m.to, m.tag)
		p.later(r, func(mpi.Status) { clear(buf) })
		return
	case way == 2:
		require.NoError(p, mpi.Send(p.c, buf, m.to, m.tag))
	case way == 3:
		require.NoError(p, mpi.Ssend(p.c, buf, m.to, m.tag))
	default:
		sendDespiteSabotage(p.T, p.c, p.random, buf, m.id, m.to, m.tag)
	}
	clear(buf)
}

// receive leaves the source open only if no other rank has a message left that
// could come first.
func (p *player) receive(m message, remaining []message) {
	source, tag := m.from, m.tag
	if p.private && p.random.IntN(2) == 0 {
		tag = mpi.AnyTag
	}
	contested := false
	for _, other := range remaining {
		contested = contested || other.to == m.to && other.from != m.from && (tag == mpi.AnyTag || other.tag == tag)
	}
	if !contested {
		source = mpi.AnySource
	}
	want := mpi.Status{Source: m.from, Tag: m.tag, Count: m.size}
	check := func(buf []byte, s mpi.Status) {
		require.Equal(p, want, s)
		mpitest.RequirePayload(p.T, buf[:s.Count], m.size, m.id)
		requireZero(p.T, buf[s.Count:])
	}
	buf := make([]byte, m.size+p.random.IntN(3))
	switch way := p.random.IntN(6); {
	case way < 2:
		p.later(mpi.Irecv(p.c, buf, source, tag), func(s mpi.Status) { check(buf, s) })
	case way == 2:
		require.Equal(p, want, probe(p.T, p.c, source, tag))
		s, err := mpi.Recv(p.c, buf, source, tag)
		require.NoError(p, err)
		check(buf, s)
	case way == 3:
		buf, s, err := mpi.RecvAlloc[byte](p.c, source, tag)
		require.NoError(p, err)
		check(buf, s)
	case way == 4 && m.size > 0:
		require.ErrorAs(p, errOf(mpi.Recv(p.c, buf[:m.size-1], source, tag)), new(*mpi.TruncateError))
		requireZero(p.T, buf)
	default:
		check(recvDespiteSabotage(p.T, p.c, p.random, len(buf), source, tag))
	}
}

func (p *player) later(r mpi.Request, check func(mpi.Status)) {
	complete := completers[p.random.IntN(len(completers))]
	p.unfinished = append(p.unfinished, func() {
		s, err := complete(r)
		require.NoError(p, err)
		check(s)
	})
}

func (p *player) finish() {
	for _, i := range p.random.Perm(len(p.unfinished)) {
		p.unfinished[i]()
	}
	p.unfinished = nil
}

func (p *player) play(thread []message) {
	for i, m := range thread {
		if m.from == p.c.Rank() {
			p.send(m)
		}
		if m.to == p.c.Rank() {
			p.receive(m, thread[i+1:])
		}
		switch chance := p.random.IntN(300); {
		case chance == 0:
			runtime.GC()
		case chance < 20:
			p.finish()
		}
		if p.private && m.id%16 == 0 {
			checkAllreduce(p.T, p.c, m.size/100)
		}
	}
	p.finish()
}

func (p program) run(t *testing.T, only func(mpitest.Backend) bool) {
	mpitest.Job{Ranks: p.ranks, Options: p.options, Only: only}.Run(t, func(t *mpitest.T, c *mpi.Comm) {
		players := make([]player, len(p.threads))
		for i := range players {
			players[i] = player{T: t, c: c, random: rand.New(rand.NewPCG(p.index, uint64(i*p.ranks+c.Rank())))}
			if i%2 == 0 {
				players[i].c, players[i].private = dup(t, c), true
			}
		}
		t.Parallel(len(players), func(i int) { players[i].play(p.threads[i]) })
	})
}

func TestRandomPrograms(t *testing.T) {
	for index := range uint64(scale(5, 100)) {
		t.Run(fmt.Sprint(index), func(t *testing.T) { randomProgram(mpitest.Seed(), index).run(t, nil) })
	}
}

// In this program a rank loops on Test while peers are still connecting to it. With
// one processor, that must not keep Go's netpoller from accepting them.
func TestPollingStarvesNoConnection(t *testing.T) {
	t.Setenv("GOMAXPROCS", "1")
	for attempt := range 3 {
		t.Run(fmt.Sprint(attempt), func(t *testing.T) { randomProgram(11, 2).run(t, mpitest.Processes) })
	}
}
