package mpi

import (
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/profile"
	"github.com/gompi/gompi/progress"
)

// WithProfile has the job write profile.json and report.html to a directory. Only rank
// 0's setting counts, as with the other options for recording.
func WithProfile(dir string) Option { return progress.WithProfile(dir) }

// WithTrace has the job write its timeline to a file, which Perfetto opens.
func WithTrace(file string) Option { return progress.WithTrace(file) }

// WithTraceEvents bounds the events of a trace, which the ranks share equally.
func WithTraceEvents(n int) Option { return progress.WithTraceEvents(n) }

// Profile returns what the caller's process rank has done so far, on all communicators.
// Unless the job is being profiled or traced, it has only the engine's counters.
func (c *Comm) Profile() profile.Rank {
	if !c.exists() {
		return profile.Rank{Rank: ProcNull, State: profile.Missing}
	}
	return c.shared.env.engine.Profile()
}

// SetLabel gives c a name of the program's own, which profiles and traces show beside
// [Comm.Name]. It is not collective.
func (c *Comm) SetLabel(label string) {
	if c.Recorded() {
		c.shared.meter.SetLabel(label)
	}
}

// Recorded reports whether the job is being profiled or traced. If not, spans are zero.
func (c *Comm) Recorded() bool { return c.exists() && c.shared.meter != nil }

// A Span is a stretch of a program or a library, such as a phase or a task. The zero
// Span records nothing.
type Span struct{ span meter.Span }

// StartSpan starts a span, which profiles and traces show under c once it has ended.
// Its kind, such as "phase", groups it with others. Spans may overlap, and end on any
// goroutine.
func (c *Comm) StartSpan(kind, name string) Span { return c.startSpan(kind, name, meter.Neutral) }

// StartWork is [Comm.StartSpan] for computation, such as a runtime's task. While it lasts,
// the rank does not count as communicating, whatever its other goroutines wait for.
func (c *Comm) StartWork(kind, name string) Span { return c.startSpan(kind, name, meter.Working) }

// StartWait is [Comm.StartSpan] for a library's wait for other ranks, which counts as
// communication.
func (c *Comm) StartWait(kind, name string) Span { return c.startSpan(kind, name, meter.Waiting) }

func (c *Comm) startSpan(kind, name string, role meter.Role) Span {
	if !c.exists() {
		return Span{}
	}
	return Span{c.shared.meter.Span(meter.Name{Kind: kind, Name: name}, role)}
}

// End records the span. It must be called once.
func (s Span) End() { s.span.End() }
