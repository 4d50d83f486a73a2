package taskgraph

import "slices"

// A job is a task that has all its inputs.
type job interface {
	String() string
	// title is what tasks of one kind have in common.
	title() string
	perform(t *Task) error
	recycle()
}

// A readyQueue holds jobs by priority, and of equals yields the newest. That runs a
// graph depth first, which keeps few tasks alive and their data in the cache.
type readyQueue struct {
	// plain has those of priority zero, oldest first, and ranked the others.
	plain  []job
	ranked readyHeap
	// stamp grows with each job that it gets.
	stamp uint64
}

func (q *readyQueue) len() int { return len(q.plain) + len(q.ranked) }

func (q *readyQueue) push(j job, priority int) {
	if q.stamp++; priority == 0 {
		q.plain = append(withRoom(q.plain), j)
	} else {
		q.ranked.push(ready{j, priority, q.stamp})
	}
}

// withRoom doubles s if it is full. Append would copy a long one four times as often.
func withRoom[T any](s []T) []T {
	if len(s) == cap(s) {
		return slices.Grow(s, len(s))
	}
	return s
}

// pop returns nil if q is empty.
func (q *readyQueue) pop() (j job) {
	last := len(q.plain) - 1
	if last < 0 || len(q.ranked) > 0 && q.ranked[0].priority > 0 {
		return q.ranked.pop()
	}
	j, q.plain[last] = q.plain[last], nil
	q.plain = q.plain[:last]
	return j
}

// halve removes half the jobs, or one more of each kind. Of the plain ones those are
// the oldest, which tend to lead to most work.
func (q *readyQueue) halve() readyQueue {
	n := (len(q.plain) + 1) / 2
	half := readyQueue{slices.Clone(q.plain[:n]), q.ranked.halve(), q.stamp}
	q.plain = slices.Delete(q.plain, 0, n)
	return half
}

func (q *readyQueue) merge(other readyQueue) {
	q.plain, q.stamp = append(q.plain, other.plain...), max(q.stamp, other.stamp)+1
	for _, r := range other.ranked {
		q.ranked.push(r)
	}
}

// A ready is a job with a priority.
type ready struct {
	job      job
	priority int
	stamp    uint64
}

func (a *ready) before(b *ready) bool {
	return a.priority > b.priority || a.priority == b.priority && a.stamp > b.stamp
}

// A readyHeap is a binary heap. Package container/heap would allocate for each job.
type readyHeap []ready

func (h *readyHeap) push(r ready) {
	s := append(withRoom(*h), r)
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

// halve removes every second job, starting with the first, so both halves have urgent ones.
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
