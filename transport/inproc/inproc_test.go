package inproc_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
	"github.com/gompi/gompi/transport/transporttest"
)

func TestConformance(t *testing.T) {
	for name, faults := range map[string]inproc.Faults{
		"NoFaults":  {},
		"Light":     {Seed: 1, Retry: 0.05, Delay: 0.05, Refuse: 0.05, HostCopies: true},
		"Heavy":     {Seed: 2, Retry: 0.5, Delay: 0.5, Refuse: 0.5, Queue: 1},
		"OnlyWrite": {Seed: 3, Delay: 0.2, Queue: 4, Withhold: ^transport.Write},
	} {
		t.Run(name, func(t *testing.T) {
			transporttest.Run(t, func(*testing.T) transport.Backend { return inproc.New(faults).Backend() })
		})
	}
}

const payloadSize = 16 << 10

func config(t testing.TB) transport.Config {
	pool, err := packetpool.New(packetpool.Config{PacketSize: payloadSize + transport.PacketOverhead, Limit: 1})
	require.NoError(t, err)
	return transport.Config{Packets: pool, Inline: -1}
}

func start(t testing.TB, f *inproc.Fabric, n int) []transport.Device {
	c := config(t)
	devices, addresses := make([]transport.Device, n), make([][]byte, n)
	for i := range devices {
		d, err := f.Backend().Open(c)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, d.Close()) })
		devices[i], addresses[i] = d, d.Address()
	}
	for i, d := range devices {
		d.Start(i, transport.PeerList(addresses))
	}
	return devices
}

// A journal is a handler that writes its events down.
type journal []string

func (j *journal) add(format string, args ...any) { *j = append(*j, fmt.Sprintf(format, args...)) }

func (j *journal) Received(peer int, h transport.Header, _ []byte) { j.add("%d from %d", h.A, peer) }
func (j *journal) Finished(token uint64, err error)                { j.add("%d finished: %v", token, err) }
func (j *journal) Down(peer int, _ error)                          { j.add("%d down", peer) }

// events polls d until it is ready to sleep.
func events(d transport.Device) journal {
	var j journal
	for d.Poll(&j) || !d.Arm() {
		runtime.Gosched()
	}
	return j
}

func send(d transport.Device, peer int, a uint64) transport.Status {
	return d.Send(peer, transport.Header{A: a}, nil, false)
}

// write describes a Write of size bytes, all ones, and returns its destination.
func write(t *testing.T, devices []transport.Device, from, to, size int) (transport.Transfer, []byte) {
	src, dst := slices.Repeat([]byte{1}, size), make([]byte, size)
	local, err := devices[from].Register(src, 0)
	require.NoError(t, err)
	remote, err := devices[to].Register(dst, transport.Write)
	require.NoError(t, err)
	return transport.Transfer{Op: transport.Write, Peer: to, Local: src, Region: local, Remote: remote.Key}, dst
}

func TestSeedReplaysFaults(t *testing.T) {
	run := func(seed uint64) journal {
		devices := start(t, inproc.New(inproc.Faults{Seed: seed, Retry: 0.3, Delay: 0.3, Refuse: 0.3}), 3)
		var j journal
		for i := range uint64(100) {
			_, err := devices[1].Register(make([]byte, 1), 0)
			j.add("%v %v %v", send(devices[1], 0, i), send(devices[2], 0, i), err)
			devices[0].Poll(&j)
		}
		return j
	}
	assert.Equal(t, run(1), run(1))
	assert.NotEqual(t, run(1), run(2))
}

func TestFaultsHappenAtTheirRates(t *testing.T) {
	const n, chance = 2000, 0.25
	rate := func(faults inproc.Faults, faulty func(a, b transport.Device) bool) float64 {
		devices, hits := start(t, inproc.New(faults), 2), 0.0
		for range n {
			if faulty(devices[0], devices[1]) {
				hits++
			}
			events(devices[1])
		}
		return hits / n
	}
	assert.InDelta(t, chance, rate(inproc.Faults{Retry: chance}, func(a, _ transport.Device) bool {
		return send(a, 1, 0) == transport.Retry
	}), 0.05)
	assert.InDelta(t, chance, rate(inproc.Faults{Delay: chance}, func(a, b transport.Device) bool {
		var j journal
		send(a, 1, 0)
		b.Poll(&j)
		return len(j) == 0
	}), 0.05)
	assert.InDelta(t, chance, rate(inproc.Faults{Refuse: chance}, func(a, _ transport.Device) bool {
		_, err := a.Register(make([]byte, 1), 0)
		return err != nil
	}), 0.05)
	assert.InDelta(t, chance, rate(inproc.Faults{Refuse: chance}, func(a, _ transport.Device) bool {
		a.Post(transport.Transfer{Op: transport.Read, Peer: 1})
		return events(a)[0] == "0 finished: "+transport.ErrRefused.Error()
	}), 0.05)
}

func TestDelayLetsOtherPeersOvertake(t *testing.T) {
	devices := start(t, inproc.New(inproc.Faults{Delay: 0.5}), 3)
	first := map[string]bool{}
	for range 20 {
		send(devices[1], 0, 0)
		send(devices[2], 0, 0)
		first[events(devices[0])[0]] = true
	}
	assert.Len(t, first, 2)
}

func TestQueueIsPerPair(t *testing.T) {
	devices := start(t, inproc.New(inproc.Faults{Queue: 2}), 3)
	for range 2 {
		for _, d := range devices[1:] {
			got := []transport.Status{send(d, 0, 0), send(d, 0, 1), send(d, 0, 2)}
			assert.Equal(t, []transport.Status{transport.Done, transport.Done, transport.Retry}, got)
		}
		assert.Len(t, events(devices[0]), 4)
	}
}

func TestDownFollowsEarlierMessages(t *testing.T) {
	for seed := range uint64(20) {
		devices := start(t, inproc.New(inproc.Faults{Seed: seed, Delay: 0.5}), 2)
		send(devices[1], 0, 7)
		send(devices[1], 0, 8)
		require.NoError(t, devices[1].Close())
		assert.Equal(t, journal{"7 from 1", "8 from 1", "1 down"}, events(devices[0]))
	}
}

func TestDrop(t *testing.T) {
	fabric := inproc.New(inproc.Faults{})
	devices := start(t, fabric, 4)
	send(devices[0], 1, 7)
	transfer, dst := write(t, devices, 2, 0, 8)
	devices[2].Post(transfer)

	fabric.Drop(0)
	assert.Equal(t, journal{"7 from 0", "0 down"}, events(devices[1]))
	assert.Equal(t, journal{"0 finished: inproc: the connection was dropped", "0 down"}, events(devices[2]))
	assert.Equal(t, make([]byte, 8), dst)
	assert.Equal(t, journal{"1 down", "2 down"}, events(devices[0]))

	assert.Empty(t, events(devices[3]))
	assert.Equal(t, transport.Retry, send(devices[3], 0, 0))
	assert.Equal(t, transport.Retry, send(devices[0], 3, 0))
	assert.Equal(t, journal{"0 down"}, events(devices[3]))
	assert.Equal(t, journal{"3 down"}, events(devices[0]))

	send(devices[1], 2, 9)
	assert.Equal(t, journal{"9 from 1"}, events(devices[2]))
}

func TestDropWhileSending(t *testing.T) {
	for range 50 {
		fabric := inproc.New(inproc.Faults{Queue: math.MaxInt32})
		devices := start(t, fabric, 2)
		go fabric.Drop(1)
		for send(devices[1], 0, 0) == transport.Done {
			continue
		}
		fabric.Drop(1)
		send(devices[0], 1, 0)
		got := events(devices[0])
		assert.Equal(t, len(got)-1, slices.Index(got, "1 down"))
	}
}

func TestLargeCopyTakesSeveralPolls(t *testing.T) {
	devices := start(t, inproc.New(inproc.Faults{}), 2)
	transfer, dst := write(t, devices, 0, 1, 1<<20)
	devices[0].Post(transfer)
	devices[0].Poll(new(journal))
	assert.Equal(t, 256<<10, slices.Index(dst, 0))
	assert.Equal(t, journal{"0 finished: <nil>"}, events(devices[0]))
	assert.NotContains(t, string(dst), "\x00")
}

func TestLocalBufferMustBeRegistered(t *testing.T) {
	devices := start(t, inproc.New(inproc.Faults{}), 2)
	transfer, dst := write(t, devices, 0, 1, 8)
	transfer.Local = slices.Clone(transfer.Local)
	devices[0].Post(transfer)
	assert.Contains(t, events(devices[0])[0], "not in its region")
	assert.Equal(t, make([]byte, 8), dst)
}

func TestLimitsAreDeclaredAndEnforced(t *testing.T) {
	d := start(t, inproc.New(inproc.Faults{Withhold: transport.Read, HostCopies: true}), 2)[0]
	assert.Equal(t, transport.Limits{
		Inline: payloadSize, Eager: payloadSize, Send: payloadSize,
		Ops: transport.Write | transport.FetchAdd | transport.CompareSwap, HostCopies: true, CoherentAtomics: true,
	}, d.Limits())
	assert.Panics(t, func() { d.Post(transport.Transfer{Op: transport.Read, Peer: 1}) })
	assert.Panics(t, func() { d.Send(1, transport.Header{}, make([]byte, payloadSize+1), false) })
	assert.Panics(t, func() { send(d, 0, 0) })
}

func TestBadSettings(t *testing.T) {
	for _, faults := range []inproc.Faults{{Retry: -0.1}, {Delay: 1.1}, {Refuse: math.NaN()}, {Queue: -1}} {
		_, err := inproc.New(faults).Backend().Open(config(t))
		assert.Error(t, err, "%+v", faults)
	}
	_, err := inproc.New(inproc.Faults{}).Backend().Open(transport.Config{})
	assert.ErrorContains(t, err, "pool")
}

func TestFootprint(t *testing.T) {
	const ranks, neighbours = 1024, 20
	inUse := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := inUse()
	devices := start(t, inproc.New(inproc.Faults{}), ranks)
	for i, d := range devices {
		for n := range neighbours {
			send(d, (i+n+1)%ranks, 0)
		}
	}
	for _, d := range devices {
		require.Len(t, events(d), neighbours)
	}
	perRank := (inUse() - before) / ranks
	t.Logf("%d bytes per rank", perRank)
	assert.Less(t, perRank, uint64(20<<10))
}
