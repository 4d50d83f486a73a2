package progress

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
)

// A notice travels on the control channel to every other rank. One field is set.
// The news that a rank has closed is no notice; see announceClosing.
type notice struct {
	Revoke *revokeNotice `json:",omitempty"`
	// Say is something that the user should hear once per job.
	Say string `json:",omitempty"`
}

// closingMark starts the news that a rank has closed. Each rank hears that of all
// others, so it is cheap to read.
const closingMark = 0

// announceClosing also lists the ranks that hear the news on their links, in order
// with this rank's messages.
func (e *Engine) announceClosing(linked iter.Seq[int]) {
	b := []byte{closingMark}
	for rank := range linked {
		b = binary.LittleEndian.AppendUint32(b, uint32(rank))
	}
	_ = e.job.Broadcast(b) // As in broadcast.
}

func (e *Engine) hearClosing(from int, linked []byte) {
	e.closings.Add(1)
	for ; len(linked) >= 4; linked = linked[4:] {
		if int(binary.LittleEndian.Uint32(linked)) == e.rank {
			e.countBye(from, 0)
			return
		}
	}
	e.peerClosed(from)
}

// broadcast ignores errors: a broken control channel is a failure of the job,
// which the monitor hears of, and a rank that has left has no more to say.
func (e *Engine) broadcast(n notice) {
	if encoded, err := json.Marshal(n); err == nil {
		_ = e.job.Broadcast(encoded)
	}
}

// monitor acts on the control channel until the rank has left.
func (e *Engine) monitor() {
	var desertion, rested <-chan time.Time
	events, sweeps := e.job.Events(), e.sweeps
	for {
		select {
		case event, ok := <-events:
			if !ok {
				return
			}
			e.hear(event)
			for range len(events) { // They share a sweep.
				if event, ok := <-events; ok {
					e.hear(event)
				}
			}
		case <-sweeps:
			// A rest as long as the sweep lets a flood of requests share the next.
			start := time.Now()
			e.sweepAll()
			sweeps, rested = nil, time.After(time.Since(start))
			if desertion == nil && e.trouble.Load() == allScopes {
				desertion = time.Tick(desertionCheck)
			}
		case <-rested:
			sweeps = e.sweeps
		case <-desertion:
			e.failDeserted()
		}
	}
}

func (e *Engine) hear(event bootstrap.Event) {
	var n notice
	switch {
	case event.Failure != nil:
		e.fail(event.Failure)
		e.workers.Go(e.reportNoise)
	case event.IsSummons():
		e.workers.Go(e.testify)
	case len(event.Notice) > 0 && event.Notice[0] == closingMark:
		e.hearClosing(event.From, event.Notice[1:])
	case json.Unmarshal(event.Notice, &n) != nil:
		e.blame(event.From, fmt.Sprintf("sent the malformed notice %.100q", event.Notice))
	case n.Revoke != nil:
		e.revoke(n.Revoke)
	case e.rank == 0:
		e.tell(n.Say)
	}
}

// tell has rank 0 print a text, once per job.
func (e *Engine) tell(text string) {
	e.mu.Lock()
	told := e.notices[text]
	e.notices[text] = true
	e.mu.Unlock()
	switch {
	case told:
	case e.rank == 0:
		fmt.Fprintln(os.Stderr, "gompi:", text)
	default:
		e.broadcast(notice{Say: text})
	}
}
