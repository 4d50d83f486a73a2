package progress

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/gompi/gompi/internal/hang"
)

// evidence lists the rank's waits, what else is pending, and its other goroutines.
// Witnesses that were also there early are stuck.
func (e *Engine) evidence(early, late map[*witness]bool) (entries []hang.Entry) {
	awaited := map[Request]bool{}
	for w := range late {
		state := hang.Passing
		if early[w] {
			state = hang.Stuck
		}
		entries = append(entries, w.entries(state)...)
		for _, r := range w.requests {
			awaited[r] = true
		}
	}
	// What a closing rank has yet to send holds it up.
	unattended := hang.Entry{State: hang.Pending}
	if e.halted() != nil {
		unattended = hang.Entry{State: hang.Stuck, Site: hang.Site{Call: "closing"}}
		entries = append(entries, unattended)
		entries[len(entries)-1].Text = "until its messages are received"
	}
	e.eachDevice(func(d *device) {
		note := func(o *op) {
			switch k := o.entry.Key; {
			case reported(k.Scope) == 0 || awaited[Request{o, o.use()}]:
			case o.isMessage():
				entries = append(entries, hang.Entry{State: hang.Unmatched, Op: hang.Op{
					Kind: hang.Send, Scope: k.Scope, Peer: int(k.Source), Tag: int(k.Tag), Bytes: o.size,
				}})
			default:
				unattended.Op = o.portray()
				entries = append(entries, unattended)
			}
		}
		d.eachListed(note)
		for _, o := range d.sends() {
			note(o)
		}
	})
	if info := e.job.Info(); info.InProcess && info.Size > 1 { // Nothing tells whose a goroutine is.
		return entries
	}
	for _, stack := range hang.Stacks() {
		if site := stack.Site(); site.Place != "" && !stack.Within("progress.(*sleeper).park") && !stack.Within("progress.(*Engine).Close") {
			entries = append(entries, hang.Entry{State: hang.Elsewhere, Site: site})
		}
	}
	return entries
}

func (w *witness) entries(state hang.State) (entries []hang.Entry) {
	site, inWindow := w.stack.Site(), w.stack.Within("api/internal/window.")
	if w.requests == nil && site.Place != "" {
		return []hang.Entry{{State: state, Site: site, Op: hang.Op{Text: "events of a queue"}}}
	}
	for _, r := range w.requests {
		if d := r.lock(); d != nil {
			o := r.op.portray()
			d.lock.Unlock()
			if o.Optional = len(w.requests) > 1; inWindow && o.Kind == hang.Receive {
				o.Kind, o.Tag = hang.Reply, 0
			}
			entries = append(entries, hang.Entry{State: state, Site: site, Op: o})
		}
	}
	return entries
}

// portray describes a call that nobody can complete or consume meanwhile.
func (o *op) portray() (p hang.Op) {
	if o.whole != nil {
		return hang.Op{Text: o.whole.String()}
	}
	c, k := o.ch, o.entry.Key
	owner, named := c.Owner.(interface{ Name() string })
	if p.Comm = fmt.Sprintf("the channel of scope %#x", c.base); named {
		p.Comm = owner.Name()
	}
	p.Kind, p.Scope, p.Peer, p.Tag = hang.Receive, k.Scope, int(k.Source), int(k.Tag)
	switch o.kind {
	case kindPromise:
		what := ""
		if o.annex != nil {
			if s, ok := (*o.annex).(fmt.Stringer); ok {
				what = s.String()
			}
		}
		return hang.Op{Text: cmp.Or(what, "a request"), Comm: p.Comm, Scope: c.scope}
	case kindSend:
		p.Kind, p.Peer, p.Bytes = hang.Send, o.dest, o.size
	case kindProbe:
		p.Kind = hang.Probe
	}
	if named && reported(c.scope) == 0 {
		p.Kind, p.Tag, p.Bytes = hang.Collective, 0, 0
	}
	g := &c.group
	p.Size, p.Self, p.From = len(g.Members), g.Rank, g.actor(g.Rank)
	if uint(p.Peer) < uint(p.Size) {
		p.To = g.actor(p.Peer)
	}
	return p
}

func (g *Group) actor(member int) hang.Actor {
	return hang.Actor{Rank: int(g.Members[member]), Slot: int(g.place(member).slot)}
}

// A ledger has every op that a checking engine has made.
type ledger struct {
	mu  sync.Mutex
	ops []*op
}

func (l *ledger) add(o *op) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ops = append(l.ops, o)
}

// ErrLeftover is the error of closing with requests that no call has consumed. Only
// a rank with [WithCheck] looks for them.
var ErrLeftover = errors.New("requests were left")

// Checking reports whether [WithCheck] is in force.
func (e *Engine) Checking() bool { return e.settings.Check }

// leftovers reports the requests of a checking rank that have yet to be consumed.
// Since its sends are synchronous, each message that nobody has received has one.
func (e *Engine) leftovers() error {
	if !e.settings.Check || e.halted() != nil {
		return nil
	}
	var entries []hang.Entry
	note := func(state hang.State, o *op) {
		if !o.isMessage() && !o.notifies {
			entries = append(entries, hang.Entry{State: state, Op: o.portray()})
		}
	}
	e.eachDevice(func(d *device) {
		d.eachListed(func(o *op) { note(hang.Pending, o) })
		for _, t := range d.transfers.all {
			if t.link != nil && t.op != nil {
				note(hang.Pending, t.op)
			}
		}
	})
	e.ledger.mu.Lock()
	ops := e.ledger.ops
	e.ledger.mu.Unlock()
	for _, o := range ops {
		o.home.lock.Lock()
		if o.use()&finished != 0 {
			note(hang.Forgotten, o)
		}
		o.home.lock.Unlock()
	}
	if entries == nil {
		return nil
	}
	const most = 20
	lines := hang.Testify(entries).Lines()
	if len(lines) > most {
		lines = append(lines[:most], "and more")
	}
	return localCause(fmt.Errorf("%w:\n  %s", ErrLeftover, strings.Join(lines, "\n  "))).in(e.rank, "close")
}
