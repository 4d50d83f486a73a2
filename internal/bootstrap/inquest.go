package bootstrap

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/gompi/gompi/internal/hang"
)

// An inquest ends a job that may hang, after its ranks have said what they wait for.
// The hub summons them by a notice from the Launcher, and they answer by reports.
// Meanwhile no other failure counts.
type inquest struct {
	verdict Failure
	heard   map[int]hang.Testimony
	// awaited is how many ranks can answer.
	awaited int
	adjourn *time.Timer
}

// hearingLimit is how long an inquest waits for a rank.
const hearingLimit = 3 * time.Second

// Inquire ends a rank's job with f, after a report of what all ranks wait for. The
// first of several inquiries counts.
func Inquire(job Job, f Failure) {
	data, _ := json.Marshal(f)         // It is plain data.
	_ = job.Report(topicInquiry, data) // The rank has left, or the job has failed.
}

// Inquire is [Server.Fail], after a report of what all ranks wait for.
func (s *Server) Inquire(f Failure) {
	if s.hub.mirrors {
		s.Fail(f)
	} else {
		s.hub.inquire(f)
	}
}

// IsSummons reports whether the event asks for [Testify].
func (e Event) IsSummons() bool { return e.Failure == nil && e.From == Launcher }

// Testify answers a summons.
func Testify(job Job, t hang.Testimony) {
	data, _ := json.Marshal(t)           // As in Inquire.
	_ = job.Report(topicTestimony, data) // Likewise.
}

// holdInquests makes the hub the collector of their topics.
func (h *hub) holdInquests() {
	h.mail.collect(topicInquiry, func(_ int, data []byte) {
		var f Failure
		if json.Unmarshal(data, &f) == nil {
			f.Rank = Launcher
			h.inquire(f)
		}
	})
	h.mail.collect(topicTestimony, func(rank int, data []byte) {
		var t hang.Testimony
		if err := json.Unmarshal(data, &t); err != nil {
			t = hang.Testimony{Absence: "gave a malformed answer"}
		}
		h.hear(rank, t)
	})
}

func (h *hub) inquire(f Failure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.inquest != nil || h.failure != nil {
		return
	}
	q, involved := &inquest{verdict: f, heard: map[int]hang.Testimony{}}, false
	for rank, m := range h.members {
		involved = involved || m.state != expected && m.state != missing
		if m.state == joined && h.round.cards[rank] == nil {
			q.awaited++
		}
	}
	if !involved { // These may be no programs of gompi's.
		h.declare(f)
		return
	}
	h.inquest, h.feed = q, h.feed.append(Event{From: Launcher})
	q.adjourn = time.AfterFunc(hearingLimit, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.conclude()
	})
	if q.awaited == 0 {
		h.conclude()
	}
}

func (h *hub) hear(rank int, t hang.Testimony) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if q := h.inquest; q != nil {
		if q.heard[rank] = t; len(q.heard) >= q.awaited {
			h.conclude()
		}
	}
}

var absences = map[state]string{
	expected: "has not joined the job",
	joined:   "does not answer; the process may be stopped",
	left:     "has left the job",
	dropped:  "has ended without leaving the job",
	missing:  "has ended without joining the job",
}

// conclude prints the findings, and fails the job. It needs mu.
func (h *hub) conclude() {
	q := h.inquest
	if q == nil {
		return
	}
	q.adjourn.Stop()
	ranks := make([]hang.Testimony, len(h.members))
	for rank, m := range h.members {
		t, ok := q.heard[rank]
		if !ok {
			if t.Absence = absences[m.state]; m.state == joined && h.round.cards[rank] != nil {
				t.Absence = "waits for the others to join"
			}
		}
		ranks[rank] = t
	}
	findings := q.verdict
	findings.Cause += "\n" + hang.Report(ranks)
	if h.report != nil {
		h.report(findings)
	} else {
		fmt.Fprint(os.Stderr, "gompi: ", findings.Cause)
	}
	h.inquest = nil
	h.publishFailure(q.verdict)
}
