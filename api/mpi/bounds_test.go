package mpi_test

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
)

// A tally is what a rank has sent: messages, their bytes, and those that left its host.
type tally struct{ messages, bytes, abroad atomic.Int64 }

// A tallyingDevice counts what it sends. It has no remote operations and maps no
// memory, so every byte passes through Send.
type tallyingDevice struct {
	transport.Device
	tallies []tally
	perHost int
	self    int
}

func (d *tallyingDevice) Start(self int, peers transport.Peers) {
	d.self = self % len(d.tallies)
	d.Device.Start(self, peers)
}

func (d *tallyingDevice) Send(peer int, h transport.Header, payload []byte, more bool) transport.Status {
	status := d.Device.Send(peer, h, payload, more)
	if t := &d.tallies[d.self]; status != transport.Retry {
		t.messages.Add(1)
		if t.bytes.Add(int64(len(payload))); peer%len(d.tallies)/d.perHost != d.self/d.perHost {
			t.abroad.Add(int64(len(payload)))
		}
	}
	return status
}

// A bound is the most that any rank may send in a collective.
type bound struct {
	name string
	// messages are the algorithm's own. abroad, unless zero, bounds the bytes that
	// leave a host, on average over its ranks.
	messages, bytes, abroad int
	run                     func(c *mpi.Comm) mpi.Request
}

// bounds returns those for p ranks, of which each host has some.
func bounds(p, perHost int) []bound {
	const word, n, block = 8, 128 << 10, 4 << 10
	log := func(x int) int { return bits.Len(uint(x - 1)) }
	hosts, words := p/perHost, func(bytes int) []int64 { return make([]int64, bytes/word) }
	// A tree has a level for each halving of the hosts, and one for a host.
	fan := log(hosts) + perHost - 1
	// A reduction or an allgather in a node sends to each of its other ranks.
	phase := log(hosts) + perHost
	// Below a size, halving a vector saves less than its messages cost.
	whole := log(hosts) * 16 << 10
	return []bound{
		{"Barrier", fan, 0, 0, (*mpi.Comm).Ibarrier},
		{"short Bcast", fan, fan * word, 0, func(c *mpi.Comm) mpi.Request { return mpi.Ibcast(c, words(word), 5) }},
		{"short Reduce", 1, word, 0, func(c *mpi.Comm) mpi.Request { return mpi.Ireduce(c, words(word), words(word), mpi.Sum, 5) }},
		{"short Allreduce", fan + 1, (fan + 1) * word, 0, func(c *mpi.Comm) mpi.Request {
			return mpi.Iallreduce(c, words(word), words(word), mpi.Sum)
		}},
		{"short Scan", log(p), log(p) * word, 0, func(c *mpi.Comm) mpi.Request { return mpi.Iscan(c, words(word), words(word), mpi.Sum) }},
		{"short Gather", 1, p / 2 * word, 0, func(c *mpi.Comm) mpi.Request { return mpi.Igather(c, words(p*word), words(word), 5) }},
		{"short Scatter", fan, p * word, 0, func(c *mpi.Comm) mpi.Request { return mpi.Iscatter(c, words(word), words(p*word), 5) }},
		{"short Allgather", fan + log(hosts), perHost * p * word, p * word / perHost, func(c *mpi.Comm) mpi.Request {
			return mpi.Iallgather(c, words(p*word), words(word))
		}},
		{"short Alltoall", fan + 1, (log(hosts)/2 + 1 + perHost - 1) * p * word, 0, func(c *mpi.Comm) mpi.Request {
			return mpi.Ialltoall(c, words(p*word), words(p*word))
		}},
		{"short ReduceScatter", fan + 1, 2 * p * word, 0, func(c *mpi.Comm) mpi.Request {
			return mpi.IreduceScatter(c, words(word), words(p*word), mpi.Sum)
		}},
		{"Dup", 0, 0, 0, func(c *mpi.Comm) mpi.Request { return c.Idup(new(*mpi.Comm)) }},
		{"long Bcast", fan + 3*phase, 2*n + whole, 2*n/perHost + whole, func(c *mpi.Comm) mpi.Request { return mpi.Ibcast(c, words(n), 5) }},
		{"long Allreduce", fan + 1 + 3*phase, 2*n + whole, 2*n/perHost + whole, func(c *mpi.Comm) mpi.Request {
			buf := words(n)
			return mpi.Iallreduce(c, buf, buf, mpi.Sum)
		}},
		{"long Gather", 2, block + word, 0, func(c *mpi.Comm) mpi.Request {
			if c.Rank() == 5 {
				return mpi.Igather(c, words(p*block), words(block), 5)
			}
			return mpi.Igather(c, nil, words(block), 5)
		}},
	}
}

func TestMessagesAndBytesFollowTheirBounds(t *testing.T) {
	ranks := 1024
	if racesync.Enabled {
		ranks = 64
	}
	for name, perHost := range map[string]int{"flat": 1, "nodes": 8} {
		t.Run(name, func(t *testing.T) {
			// The job only says whether this back end is among those to be tested.
			mpitest.Job{Ranks: 1, Only: heap, Slowness: 4}.Run(t, func(*mpitest.T, *mpi.Comm) { checkBounds(t, ranks, perHost) })
		})
	}
}

func checkBounds(t *testing.T, ranks, perHost int) {
	tallies := make([]tally, ranks)
	plain := inproc.New(inproc.Faults{Withhold: transport.Read | transport.Write}).Backend()
	counting := transport.Backend{Name: plain.Name, Open: func(c transport.Config) (transport.Device, error) {
		d, err := plain.Open(c)
		return &tallyingDevice{Device: d, tallies: tallies, perHost: perHost}, err
	}}
	cases := bounds(ranks, perHost)
	ended, checked := make([]sync.WaitGroup, len(cases)), make([]sync.WaitGroup, len(cases))
	for i := range cases {
		ended[i].Add(ranks)
		checked[i].Add(1)
	}
	assert.NoError(t, mpi.Run(ranks, func(c *mpi.Comm) error {
		for i, b := range cases {
			assert.NoError(t, errOf(b.run(c).Wait()), b.name)
			if ended[i].Done(); c.Rank() == 0 {
				ended[i].Wait()
				b.check(t, tallies, perHost)
				checked[i].Done()
			}
			checked[i].Wait()
		}
		return nil
	}, mpi.WithBackend(counting), mpitest.OnHosts(mpitest.Block(perHost)), mpi.WithSpin(0), mpi.WithUnexpectedBudget(1<<32)))
}

// check compares the tallies with the bound, and clears them.
func (b bound) check(t *testing.T, tallies []tally, perHost int) {
	var messages, bytes, abroad, host int64
	for rank := range tallies {
		tally := &tallies[rank]
		messages, bytes = max(messages, tally.messages.Swap(0)), max(bytes, tally.bytes.Swap(0))
		if host += tally.abroad.Swap(0); (rank+1)%perHost == 0 {
			abroad, host = max(abroad, host/int64(perHost)), 0
		}
	}
	t.Logf("%s: at most %d messages and %d bytes per rank, %d between hosts", b.name, messages, bytes, abroad)
	// Each 16 KiB may be a rendezvous, with its offer, acceptance and confirmation.
	const eager, control = 16 << 10, 32
	handshakes := 3 * (b.bytes / eager)
	assert.LessOrEqual(t, int(messages), b.messages+handshakes, "messages of %s", b.name)
	slack := control*handshakes + 8*b.messages*min(b.bytes/eager, 1)
	assert.LessOrEqual(t, int(bytes), b.bytes+slack, "bytes of %s", b.name)
	if b.abroad > 0 {
		assert.LessOrEqual(t, int(abroad), b.abroad+slack, "bytes between hosts of %s", b.name)
	}
}
