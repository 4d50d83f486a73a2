package packetpool

import (
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newPool(t testing.TB, c Config) *Pool {
	p, err := New(c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func drain(get func() *Packet) []*Packet {
	var packets []*Packet
	for p := get(); p != nil; p = get() {
		packets = append(packets, p)
	}
	return packets
}

func address(b []byte) int { return int(reflect.ValueOf(b).Pointer()) }

func TestBadConfig(t *testing.T) {
	for c, cause := range map[Config]string{
		{PacketSize: 0, Limit: 1}:              "packet size",
		{PacketSize: 1 << 40, Limit: 1}:        "packet size",
		{PacketSize: 1, Limit: 0}:              "limit",
		{PacketSize: 1, Limit: 1, Reserve: -1}: "reserve",
		{PacketSize: 1, Limit: 1, Reserve: 2}:  "reserve",
	} {
		_, err := New(c)
		assert.ErrorContains(t, err, cause, "%+v", c)
	}
}

func TestPadding(t *testing.T) {
	assert.EqualValues(t, 128, reflect.TypeFor[Packet]().Size())
	assert.EqualValues(t, 128, reflect.TypeFor[shard]().Size())
}

func TestArenas(t *testing.T) {
	const size, limit = 1000, 5000
	p := newPool(t, Config{PacketSize: size, Limit: limit, Reserve: 100})
	assert.Equal(t, size, p.PacketSize())
	assert.Empty(t, p.arenas)
	p.Put(p.Get())
	require.Len(t, p.arenas, 1)
	assert.LessOrEqual(t, len(p.arenas[0].Bytes()), minArena)

	packets := drain(p.GetReserved)
	require.Len(t, packets, limit)
	assert.Less(t, len(p.arenas), 10, "arenas grow geometrically")
	starts := map[int]bool{}
	for _, packet := range packets {
		b, arena := packet.Bytes(), packet.Arena()
		offset := address(b) - address(arena.Bytes())
		require.Same(t, p.arenas[arena.Index()], arena)
		require.Zero(t, address(arena.Bytes())%os.Getpagesize())
		require.True(t, offset >= 0 && offset%1024 == 0 && offset+size <= len(arena.Bytes()), "offset %d", offset)
		require.True(t, len(b) == size && cap(b) == size)
		b[0], b[size-1] = 1, 1
		starts[address(b)] = true
	}
	assert.Len(t, starts, limit)
}

func TestReserveAgainstModel(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := 1 + random.IntN(20)
		reserve := random.IntN(limit + 1)
		p := newPool(t, Config{PacketSize: 64 << 10, Limit: limit, Reserve: reserve})
		var lent []*Packet
		free := map[bool]int{true: reserve, false: limit - reserve} // By whether they are reserved.
		reserved := map[*Packet]bool{}
		for range 300 {
			if random.IntN(5) < 2 && len(lent) > 0 {
				i := random.IntN(len(lent))
				p.Put(lent[i])
				free[reserved[lent[i]]]++
				lent = slices.Delete(lent, i, i+1)
				continue
			}
			get, fromReserve := p.Get, false
			if random.IntN(2) == 0 {
				get, fromReserve = p.GetReserved, free[true] > 0
			}
			packet := get()
			require.Equal(t, free[fromReserve] > 0, packet != nil, "seed %d", seed)
			if packet != nil {
				require.False(t, slices.Contains(lent, packet), "a packet is lent twice")
				lent, reserved[packet] = append(lent, packet), fromReserve
				free[fromReserve]--
			}
		}
	}
}

func TestEmptyShardStealsHalf(t *testing.T) {
	s := &newPool(t, Config{PacketSize: 64, Limit: 100}).common
	s.shards = make([]shard, 4)
	require.NotNil(t, s.refill(2))
	require.Equal(t, 99, s.shards[2].free.len)
	require.NotNil(t, s.refill(3))
	assert.Equal(t, 49, s.shards[2].free.len)
	assert.Equal(t, 49, s.shards[3].free.len)
}

// With a packet for each goroutine, no Get may fail, wherever the packets are.
func TestGetFindsEveryFreePacket(t *testing.T) {
	const goroutines = 4
	p := newPool(t, Config{PacketSize: 64, Limit: goroutines})
	var wg sync.WaitGroup
	for id := range byte(goroutines) {
		wg.Go(func() {
			for i := range 20_000 {
				packet := p.Get()
				if !assert.NotNil(t, packet) {
					return
				}
				packet.Bytes()[0] = id
				if i%4 == 0 {
					runtime.Gosched()
				}
				assert.Equal(t, id, packet.Bytes()[0], "a packet is lent twice")
				p.Put(packet)
			}
		})
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, procs := range []int{1, 4 * runtime.NumCPU(), 3} {
		runtime.GOMAXPROCS(procs)
	}
	wg.Wait()
	assert.Len(t, drain(p.Get), goroutines)
}

func TestNoAllocation(t *testing.T) {
	p := newPool(t, Config{PacketSize: 64, Limit: 2, Reserve: 1})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		a, b := p.Get(), p.GetReserved()
		p.GetReserved()
		p.Put(a)
		p.Put(b)
	}))
}

func TestBadPut(t *testing.T) {
	c := Config{PacketSize: 64, Limit: 1}
	p, other := newPool(t, c), newPool(t, c)
	packet := p.Get()
	assert.Panics(t, func() { other.Put(packet) })
	p.Put(packet)
	assert.Panics(t, func() { p.Put(packet) })
}

func TestClosedPoolLendsNothing(t *testing.T) {
	p := newPool(t, Config{PacketSize: 64 << 10, Limit: 100, Reserve: 10})
	packet := p.Get()
	require.NoError(t, p.Close())
	p.Put(packet)
	assert.Nil(t, p.Get())
	assert.Nil(t, p.GetReserved())
}
