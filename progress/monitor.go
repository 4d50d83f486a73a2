package progress

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

// A notice travels on the control channel to every other rank. One field is set.
type notice struct {
	Closed *closedNotice `json:",omitempty"`
	Revoke *revokeNotice `json:",omitempty"`
	// Say is something that the user should hear once per job.
	Say string `json:",omitempty"`
}

// A closedNotice says that its sender has closed.
type closedNotice struct {
	// Linked are the ranks that also hear it on their links, in order with its
	// messages.
	Linked []int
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
	sweeps := e.sweeps
	for {
		select {
		case event, ok := <-e.job.Events():
			switch {
			case !ok:
				return
			case event.Failure != nil:
				e.fail(event.Failure)
			default:
				e.hear(event.From, event.Notice)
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

func (e *Engine) hear(from int, encoded []byte) {
	var n notice
	if err := json.Unmarshal(encoded, &n); err != nil {
		e.blame(from, "sent a malformed notice: "+err.Error())
		return
	}
	switch {
	case n.Closed != nil:
		if slices.Contains(n.Closed.Linked, e.rank) {
			e.countBye(from, 0)
		} else {
			e.peerClosed(from)
		}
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
