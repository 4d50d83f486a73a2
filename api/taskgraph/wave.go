package taskgraph

import (
	"sync"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// A wave finds the end of a run by the argument of package quiet, but in messages that
// the workers handle. A collective would need a goroutine of its own, whose waiting
// takes the core of a worker that has got a task meanwhile.
//
// The ranks form a tree. One that is idle, and has its children's counts of messages,
// adds its own and tells its parent. Tasks need no count, because only a message gives
// an idle rank more. The root's verdict goes down, and starts the next wave unless as
// many messages have been sent as the last wave had found received.
type wave struct {
	mu sync.Mutex
	// sent and received are the sums of that many children.
	sent, received, heard int
	// told is set while the verdict is awaited.
	told bool
	// before is the root's last sum of received.
	before int
}

// branching is how many children a rank can have.
const branching = 8

// children returns the range of this rank's.
func (r *run) children() (from, to int) {
	return min(r.rank*branching+1, r.size), min((r.rank+1)*branching+1, r.size)
}

// idle plays this rank's part in a wave, and reports whether the run has ended. No
// worker is busy or searching during the call.
func (r *run) idle() (ended bool) {
	w := &r.wave
	w.mu.Lock()
	defer w.mu.Unlock()
	if from, to := r.children(); w.told || w.heard < to-from {
		return false
	}
	sent, received := w.sent+int(r.sent.Load()), w.received+int(r.received.Load())
	if w.sent, w.received, w.heard = 0, 0, 0; r.rank == 0 {
		ended, w.before = sent == w.before, received
		return r.announce(ended)
	}
	var m wire.Message
	appendNumber(&m, sent)
	appendNumber(&m, received)
	w.told = true
	return !r.signal((r.rank-1)/branching, head{verb: verbCounts}, m)
}

// announce passes a verdict down, and reports whether the run has ended.
func (r *run) announce(ended bool) bool {
	h := head{verb: verbVerdict, flag: ended}
	for child, to := r.children(); child < to; child++ {
		ended = !r.signal(child, h, wire.Message{}) || ended
	}
	return ended
}

// signal sends a message of a wave, which has no number and is not counted. It fails
// only if the job has.
func (r *run) signal(rank int, h head, m wire.Message) (ok bool) {
	_, ok = r.launch(progress.Target{Rank: rank, Handler: handler, Tag: h.tag()}, m, true)
	return ok
}

// hear takes a message of a wave, and reports whether the run has ended.
func (r *run) hear(h head, m wire.Message) (ended bool) {
	w := &r.wave
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.verb == verbVerdict {
		w.told = false
		return r.announce(h.flag)
	}
	sent, _ := takeNumber(&m)
	received, _ := takeNumber(&m)
	w.sent, w.received, w.heard = w.sent+sent, w.received+received, w.heard+1
	return false
}
