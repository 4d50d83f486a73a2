package progress

import (
	"sync"
	"weak"
)

// An opStore holds the spare ops of a burst, until the collector finds it unused. It
// hands them out in the order in which they were made, and so lie in memory: recycling
// would otherwise shuffle them, and each op of a long burst would miss the caches.
type opStore struct {
	shelves weak.Pointer[shelves]
	// used keeps the shelves alive while they are.
	used sync.Pool
}

// shelves has a chain of ops for each serial number. Those below first are empty.
type shelves struct {
	chains []*op
	first  int
}

func (s *opStore) touch(sh *shelves) {
	s.used.Get()
	s.used.Put(sh)
}

// put stores a chain.
func (s *opStore) put(chain *op) {
	sh := s.shelves.Value()
	if sh == nil {
		sh = new(shelves)
		s.shelves = weak.Make(sh)
	}
	for chain != nil {
		o, i := chain, int(chain.serial)
		if i >= len(sh.chains) {
			sh.chains = append(sh.chains, make([]*op, i+1-len(sh.chains))...)
		}
		chain, o.next = o.next, sh.chains[i]
		sh.chains[i], sh.first = o, min(sh.first, i)
	}
	s.touch(sh)
}

// take links up to most ops to the end of a chain, and returns how many.
func (s *opStore) take(end **op, most int) (n int) {
	sh := s.shelves.Value()
	if sh == nil {
		return 0
	}
	for n < most && sh.first < len(sh.chains) {
		if o := sh.chains[sh.first]; o == nil {
			sh.first++
		} else {
			sh.chains[sh.first], o.next = o.next, nil
			*end, end = o, &o.next
			n++
		}
	}
	if n > 0 {
		s.touch(sh)
	}
	return n
}
