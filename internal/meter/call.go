package meter

import (
	"time"

	"github.com/gompi/gompi/internal/proc"
)

// A Call is a communication call in progress. The zero Call records nothing.
type Call struct {
	scope *Scope
	name  string
	start time.Duration
}

// An Outcome is what a call has moved.
type Outcome struct {
	Bytes    int
	To, From Envelope
	// Idle is set for a poll that has found nothing, which a trace leaves out.
	Idle bool
}

// An Envelope is that of a message that a call has sent or received, if Present.
type Envelope struct {
	Present bool
	// Member is the other one, in the communicator.
	Member int32
	Tag    int64
}

// Addressed returns the envelope of a message with a member. If that is negative,
// there was none.
func Addressed(member, tag int) Envelope { return Envelope{member >= 0, int32(member), int64(tag)} }

// Begin starts a call, which must End or Detach. s may be nil.
func (s *Scope) Begin(name string) Call {
	if s == nil {
		return Call{}
	}
	return s.begin(name)
}

func (s *Scope) begin(name string) Call { return Call{s, name, s.r.enter(Waiting)} }

// Begun reports whether c is not zero.
func (c Call) Begun() bool { return c.scope != nil }

// End ends a call that is complete.
func (c Call) End(o Outcome) {
	if c.scope != nil {
		c.end(&o)
	}
}

func (c Call) end(o *Outcome) {
	r := c.scope.r
	r.mu.Lock()
	now := r.leave(Waiting)
	c.book(Calls, o, c.start, now, cell{time: now - c.start})
	r.mu.Unlock()
}

// book counts the call, under the lock, and returns where.
func (c Call) book(band Band, o *Outcome, start, end time.Duration, spent cell) *cell {
	r, b := c.scope.r, c.scope.open()
	name := r.number(Name{Name: c.name})
	sum := b.cell(cellKey{name, classOf(o.Bytes)})
	spent.calls, spent.bytes = 1, int64(o.Bytes)
	sum.add(spent)
	if !o.Idle && r.room() {
		r.events = append(r.events, Event{start, end, int64(o.Bytes), b.number, name, band, o.To, o.From})
	}
	return sum
}

// A Pending is an operation that has outlived its call.
type Pending struct {
	call    Call
	outcome Outcome
	// unit is the size of an element if the operation receives, and otherwise zero.
	unit int
	// Until the operation ends and has its sum, its time gathers in spent. The
	// recorder's lock guards both.
	spent cell
	sum   *cell
}

// Detach ends a call whose operation goes on, and will have the outcome o.
func (c Call) Detach(o Outcome) *Pending {
	p, r := &Pending{call: c, outcome: o}, c.scope.r
	r.mu.Lock()
	p.spent.time = r.leave(Waiting) - c.start
	r.mu.Unlock()
	return p
}

// DetachReceive is Detach for a receive of elements of the given size.
func (c Call) DetachReceive(unit int) *Pending {
	p := c.Detach(Outcome{})
	p.unit = unit
	return p
}

// End counts the operation, once. Unless it has moved nothing, a receive has taken
// count elements with the envelope from.
func (p *Pending) End(moved bool, from Envelope, count int) {
	o, r := p.outcome, p.call.scope.r
	if !moved {
		o = Outcome{}
	} else if p.unit != 0 {
		o = Outcome{Bytes: count * p.unit, From: from}
	}
	r.mu.Lock()
	p.sum = p.call.book(Requests, &o, p.call.start, proc.Now(), p.spent)
	r.mu.Unlock()
}

// A Wait is a caller's wait for requests. The zero Wait records nothing.
type Wait struct {
	r     *Recorder
	start time.Duration
}

// Wait starts one, which must End.
func (r *Recorder) Wait() Wait { return Wait{r, r.enter(Waiting)} }

// Begun reports whether w is not zero.
func (w Wait) Begun() bool { return w.r != nil }

// End charges the wait to p, unless that is nil. A trace leaves out those that are
// mere polls.
func (w Wait) End(p *Pending, poll bool) {
	r := w.r
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.leave(Waiting)
	if p == nil {
		return
	}
	sum := p.sum
	if sum == nil {
		sum = &p.spent
	}
	sum.add(cell{time: now - w.start, waiting: now - w.start})
	if !poll && r.room() {
		r.events = append(r.events, Event{
			Start: w.start, End: now, Seat: p.call.scope.open().number, Name: r.number(Name{Name: p.call.name}), Band: Waits,
		})
	}
}

// A Span is a stretch of the program's own. The zero Span records nothing.
type Span struct {
	scope *Scope
	name  Name
	role  Role
	start time.Duration
}

// Span starts one, which must End once. s may be nil.
func (s *Scope) Span(n Name, role Role) Span {
	if s == nil {
		return Span{}
	}
	return Span{s, n, role, s.r.enter(role)}
}

// End records the span.
func (s Span) End() {
	if s.scope == nil {
		return
	}
	r := s.scope.r
	r.mu.Lock()
	defer r.mu.Unlock()
	now, b := r.leave(s.role), s.scope.open()
	name := r.spanNumber(b, s.name)
	b.cell(cellKey{name: name}).add(cell{calls: 1, time: now - s.start})
	if r.room() {
		r.events = append(r.events, Event{Start: s.start, End: now, Seat: b.number, Name: name, Band: Spans})
	}
}
