package packetpool

import (
	"math/bits"
	"runtime"
	"sync"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// Each new arena doubles its stock, within these bounds in bytes.
const minArena, maxArena = 128 << 10, 32 << 20

// A stock is a bounded set of packets, spread over one shard per processor.
//
// Invariants:
//   - Only the holder of mu holds several shards' locks, or has free packets
//     that are in no shard.
//   - A packet returns to the stock that made it, though to any shard.
type stock struct {
	pool   *Pool
	limit  int
	shards []shard // A power of two. Processors added later share them.
	_      [128]byte

	mu   sync.Mutex
	made int
	// steals counts the refills that took from a shard.
	steals int64
	_      [128]byte
}

type shard struct {
	lock   spin.Lock
	free   list
	closed bool
	_      [103]byte // Keeps shards two cache lines apart.
}

// A list is a stack, so that the packet to leave is the one likeliest in cache.
type list struct {
	top *Packet
	len int
}

func (l *list) push(p *Packet) {
	p.next, l.top = l.top, p
	l.len++
}

func (l *list) pop() *Packet {
	p := l.top
	if p != nil {
		l.top = p.next
		l.len--
	}
	return p
}

func (s *stock) init(pool *Pool, limit int) {
	procs := max(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	s.pool, s.limit = pool, limit
	s.shards = make([]shard, 1<<bits.Len(uint(procs-1)))
}

// shard returns the shard of a processor id.
func (s *stock) shard(id int) *shard { return &s.shards[id&(len(s.shards)-1)] }

func (s *stock) get() *Packet {
	id := proc.ID()
	home := s.shard(id)
	home.lock.Lock()
	p := home.free.pop()
	home.lock.Unlock()
	if p == nil {
		if p = s.refill(id); p == nil {
			return nil
		}
	}
	p.lent = true
	return p
}

func (s *stock) put(p *Packet) {
	p.lent = false
	home := s.shard(proc.ID())
	home.lock.Lock()
	if !home.closed {
		home.free.push(p)
	}
	home.lock.Unlock()
}

// refill finds packets for a processor's shard and returns one of them.
func (s *stock) refill(id int) *Packet {
	if s.limit == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.steal(id)
	if found.len == 0 {
		found = s.grow()
	} else {
		s.steals++
	}
	first := found.pop()
	home := s.shard(id)
	home.lock.Lock()
	for found.len > 0 {
		home.free.push(found.pop())
	}
	home.lock.Unlock()
	return first
}

// steal takes the larger half of the first shard from id on that has packets.
// Empty shards stay locked meanwhile, so that finding nothing proves that there
// was nothing, rather than that packets moved behind the search.
func (s *stock) steal(id int) list {
	var loot list
	locked := 0
	for ; locked < len(s.shards) && loot.len == 0; locked++ {
		victim := s.shard(id + locked)
		victim.lock.Lock()
		for loot.len < victim.free.len {
			loot.push(victim.free.pop())
		}
	}
	for i := range locked {
		s.shard(id + i).lock.Unlock()
	}
	return loot
}

// Steals counts the times that a processor has taken packets from another.
func (p *Pool) Steals() (n int64) {
	for _, s := range []*stock{&p.common, &p.reserve} {
		s.mu.Lock()
		n += s.steals
		s.mu.Unlock()
	}
	return n
}

// grow makes new packets, if the limit allows.
func (s *stock) grow() list {
	var fresh list
	if s.made == s.limit {
		return fresh
	}
	stride := s.pool.stride()
	n := max(min(s.made, maxArena/stride), minArena/stride, 1)
	packets := s.pool.carve(min(n, s.limit-s.made))
	for i := range packets {
		packets[i].stock = s
		fresh.push(&packets[i])
	}
	s.made += len(packets)
	return fresh
}

// close empties the stock for good.
func (s *stock) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made = s.limit
	for i := range s.shards {
		sh := &s.shards[i]
		sh.lock.Lock()
		sh.free, sh.closed = list{}, true
		sh.lock.Unlock()
	}
}
