package taskgraph

import "slices"

// A job is a task that has all its inputs.
type job interface {
	String() string
	perform(t *Task) error
	recycle()
}

// A ready is a job in a worker's heap.
type ready struct {
	job      job
	priority int
	// stamp counts the jobs that the worker got before.
	stamp uint64
}

// before prefers the newest of equals. That runs a graph depth first, which keeps
// few tasks alive and their data in the cache.
func (a *ready) before(b *ready) bool {
	return a.priority > b.priority || a.priority == b.priority && a.stamp > b.stamp
}

// A readyHeap is a binary heap. Package container/heap would allocate for each job.
type readyHeap []ready

func (h *readyHeap) push(r ready) {
	s := append(*h, r)
	i := len(s) - 1
	for ; i > 0 && r.before(&s[(i-1)/2]); i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i], *h = r, s
}

// pop returns nil if h is empty.
func (h *readyHeap) pop() job {
	s, last := *h, len(*h)-1
	if last < 0 {
		return nil
	}
	first := s[0].job
	s[0], s[last] = s[last], ready{}
	if *h = s[:last]; last > 1 {
		h.sink(0)
	}
	return first
}

func (h readyHeap) sink(i int) {
	r := h[i]
	for child := 2*i + 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&r) {
			break
		}
		h[i] = h[child]
	}
	h[i] = r
}

// halve removes every second job, starting with the first. So both halves have
// urgent jobs, and old ones, which tend to lead to most work.
func (h *readyHeap) halve() []ready {
	s := *h
	taken := make([]ready, 0, (len(s)+1)/2)
	for i, r := range s {
		if i%2 == 0 {
			taken = append(taken, r)
		} else {
			s[i/2] = r
		}
	}
	*h = slices.Delete(s, len(s)/2, len(s))
	for i := len(*h)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
	return taken
}
