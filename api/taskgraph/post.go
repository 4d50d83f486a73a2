package taskgraph

import (
	"encoding/binary"
	"time"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// A verb is a kind of message. Those that update inputs hold
//
//	input, value or count, key, and then (input, key) for each further task,
//
// and the others at most numbers.
type verb uint8

const (
	verbValue verb = iota
	verbExpect
	verbClose
	// verbFlush asks for a verbFlushed; see flusher.
	verbFlush
	verbFlushed
	// verbStop says that the run has failed.
	verbStop
	// verbCounts goes up in a wave, and verbVerdict down.
	verbCounts
	verbVerdict
)

// A head is what a message's tag says.
type head struct {
	// number counts the messages from one rank to another.
	number int
	verb   verb
	// flag says of a value that one of its tasks only reads, and of a verdict that
	// the run has ended.
	flag bool
}

func (h head) tag() int {
	tag := h.number<<4 | int(h.verb)<<1
	if h.flag {
		tag |= 1
	}
	return tag
}

func headOf(tag int) head { return head{tag >> 4, verb(tag >> 1 & 7), tag&1 != 0} }

const numberSize = 8

func appendNumber(m *wire.Message, n int) {
	m.Data = binary.LittleEndian.AppendUint64(m.Data, uint64(n))
}

func takeNumber(m *wire.Message) (n int, ok bool) {
	if len(m.Data) < numberSize {
		return 0, false
	}
	n, m.Data = int(binary.LittleEndian.Uint64(m.Data)), m.Data[numberSize:]
	return n, true
}

// A mailing is one update on its way to other ranks.
type mailing struct {
	body wire.Message
	// lists has the tasks of each rank. Only those of ranks are not empty.
	lists []*taskList
	ranks []int
	whole wire.Message
}

type taskList struct {
	wire.Message
	read bool
}

func (r *run) newMailing() *mailing {
	if m, ok := r.mailings.Get().(*mailing); ok {
		return m
	}
	return &mailing{lists: make([]*taskList, r.size)}
}

// add returns the list that the caller will add a task of that rank to.
func (m *mailing) add(rank int, read bool) *wire.Message {
	if m.lists[rank] == nil {
		m.lists[rank] = new(taskList)
	}
	list := m.lists[rank]
	if len(list.Data) == 0 {
		m.ranks = append(m.ranks, rank)
	}
	list.read = list.read || read
	return &list.Message
}

// post sends one message to each rank, and recycles m.
func (m *mailing) post(w *worker, v verb) {
	for _, rank := range m.ranks {
		list, whole := m.lists[rank], &m.whole
		whole.Data = append(append(append(whole.Data, list.Data[:numberSize]...), m.body.Data...), list.Data[numberSize:]...)
		whole.Parts = append(append(whole.Parts, m.body.Parts...), list.Parts...)
		if w.post(rank, head{verb: v, flag: list.read}, *whole) {
			whole.Data = nil
		}
		empty(whole)
		empty(&list.Message)
		list.read = false
	}
	empty(&m.body)
	m.ranks = m.ranks[:0]
	w.run.mailings.Put(m)
}

func sizeOf(m wire.Message) int {
	size := len(m.Data)
	for _, part := range m.Parts {
		size += len(part)
	}
	return size
}

func empty(m *wire.Message) {
	clear(m.Parts)
	m.Data, m.Parts = m.Data[:0], m.Parts[:0]
}

const (
	// handler gets all messages of a run, and its number is the ID of their events.
	handler = 0
	// The ID of the event that ends a loan is returned plus the loan's weight.
	returned = progress.MaxHandlers
	// A rank queues no more messages once those that wait for their targets weigh
	// mostLent. Each weighs its bytes, and at least lightest.
	mostLent = 64 << 20
	lightest = mostLent / 1024
)

// post sends a message, and reports whether the engine has borrowed its memory.
//
// It slows a task that sends faster than other ranks receive, and receives meanwhile,
// since they may be waiting in the same way. A small message that the engine has to
// queue travels far more slowly, so it is worth a short wait.
func (w *worker) post(rank int, h head, m wire.Message) (lent bool) {
	const reluctance, nap = 50 * time.Microsecond, 100 * time.Microsecond
	r := w.run
	to, small := r.address(rank, h), sizeOf(m) < wire.Large
	var since time.Time
	for late := !small; ; late = late || time.Since(since) >= reluctance {
		queue := late && r.lent.Load() < mostLent || r.stopped.Load()
		if small || queue {
			if outcome := r.try(to, m, queue); outcome != progress.Retry {
				return outcome == progress.Posted
			}
		}
		if since.IsZero() {
			since = time.Now()
		}
		if !w.poll() && late && r.lent.Load() >= mostLent {
			time.Sleep(nap)
		}
	}
}

// tell sends an empty message, without waiting.
func (r *run) tell(rank int, v verb) { r.try(r.address(rank, head{verb: v}), wire.Message{}, true) }

func (r *run) tellAll(v verb) {
	for rank := range r.size {
		if rank != r.rank {
			r.tell(rank, v)
		}
	}
}

// address numbers a message.
func (r *run) address(rank int, h head) progress.Target {
	h.number = int(r.numbers[rank].Add(1) - 1)
	return progress.Target{Rank: rank, Handler: handler, Tag: h.tag()}
}

// try posts a counted message once. An error counts as done.
func (r *run) try(to progress.Target, m wire.Message, queue bool) progress.Outcome {
	r.sent.Add(1)
	outcome, ok := r.launch(to, m, queue)
	if outcome == progress.Retry || !ok {
		r.sent.Add(-1)
	}
	return outcome
}

// launch posts any message once. An error fails the run.
func (r *run) launch(to progress.Target, m wire.Message, queue bool) (_ progress.Outcome, ok bool) {
	weight := max(sizeOf(m), lightest)
	outcome, err := r.channel.PostActive(m.Data, to, progress.PostOptions{Completion: r.queue, ID: returned + uint64(weight), Queue: queue}, m.Parts...)
	if err != nil {
		r.fail(err)
		return progress.Done, false
	}
	if outcome == progress.Posted {
		r.lent.Add(int64(weight))
	}
	return outcome, true
}
