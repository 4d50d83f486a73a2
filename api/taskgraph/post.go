package taskgraph

import (
	"encoding/binary"
	"runtime"
	"time"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// A verb is a kind of message. Those that update inputs hold
//
//	edge, value or count, and then (input, key) for each task,
//
// and the others nothing.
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
)

// A head is what a message's tag says.
type head struct {
	// number counts the messages from one rank to another.
	number int
	verb   verb
	// read is set if one of its tasks only reads.
	read bool
}

func (h head) tag() int {
	tag := h.number<<4 | int(h.verb)<<1
	if h.read {
		tag |= 1
	}
	return tag
}

func headOf(tag int) head { return head{tag >> 4, verb(tag >> 1 & 7), tag&1 != 0} }

func appendNumber(m *wire.Message, n int) {
	m.Data = binary.LittleEndian.AppendUint64(m.Data, uint64(n))
}

func takeNumber(m *wire.Message) (n int, ok bool) {
	if len(m.Data) < 8 {
		return 0, false
	}
	n, m.Data = int(binary.LittleEndian.Uint64(m.Data)), m.Data[8:]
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
		whole.Data = append(append(whole.Data, m.body.Data...), list.Data...)
		whole.Parts = append(append(whole.Parts, m.body.Parts...), list.Parts...)
		w.awaitRoom()
		if w.run.post(rank, head{verb: v, read: list.read}, *whole) {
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

func empty(m *wire.Message) {
	clear(m.Parts)
	m.Data, m.Parts = m.Data[:0], m.Parts[:0]
}

const (
	// handler gets all messages of a run, and its number is the ID of their events.
	handler = 0
	// returned is the ID of the event that ends a loan.
	returned = progress.Handlers
	// mostLoans is how many messages a rank can have waiting for their targets.
	mostLoans = 1024
)

// post sends a message, and reports whether the engine has borrowed its memory.
func (r *run) post(rank int, h head, m wire.Message) (lent bool) {
	h.number = int(r.posted[rank].Add(1) - 1)
	to := progress.Target{Rank: rank, Handler: handler, Tag: h.tag()}
	outcome, err := r.channel.PostActive(m.Data, to, progress.Options{Completion: r.queue, ID: returned, Queue: true}, m.Parts...)
	if err != nil {
		r.received.Add(1) // Nobody else will count it.
		r.fail(err)
	}
	if outcome == progress.Posted {
		r.loans.Add(1)
	}
	return outcome == progress.Posted
}

// postAll sends an empty message to every other rank.
func (r *run) postAll(v verb) {
	for rank := range r.size {
		if rank != r.rank {
			r.post(rank, head{verb: v}, wire.Message{})
		}
	}
}

// awaitRoom slows a task that sends faster than other ranks receive. It receives
// meanwhile, since they may be waiting in the same way.
func (w *worker) awaitRoom() {
	const spins, nap = 256, 100 * time.Microsecond
	for r, idle := w.run, 0; r.loans.Load() >= mostLoans && !r.stopped.Load(); {
		if w.poll() {
			idle = 0
		} else if idle++; idle < spins {
			runtime.Gosched()
		} else {
			time.Sleep(nap)
		}
	}
}
