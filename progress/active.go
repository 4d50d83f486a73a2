package progress

import "fmt"

// MaxParts is how many large parts an active message can have.
const MaxParts = 64

// A Target names a handler on a member of a channel, and a tag to tell it.
type Target struct{ Rank, Handler, Tag int }

// PostActive sends an active message: no receive is needed, and the target supplies
// the memory. Its handler gets data as [Event.Data], and the parts, which move
// without a copy after one handshake for all, as [Event.Parts].
//
// Active messages may overtake each other. A handler's completion that takes no
// events holds its senders back.
func (c *Channel) PostActive(data []byte, to Target, o PostOptions, parts ...[]byte) (Outcome, error) {
	if o.Protocol == BySize && len(parts) == 0 && uint(to.Handler) < MaxHandlers &&
		c.sendNow(data, markOf(verbActive, uint32(to.Handler)), to.Rank, to.Tag, true) {
		return o.done(), nil
	}
	l, why := c.enter(to.Rank, to.Tag, false)
	if why == nil {
		var outcome Outcome
		if outcome, why = c.postActive(l, data, to, &o, parts); why == nil {
			return l.leave(outcome), nil
		}
		l.dev.lock.Unlock()
	}
	return Retry, why.in(c.engine.rank, describeActive(to))
}

func describeActive(to Target) string {
	return fmt.Sprintf("send an active message to rank %d, handler %d, tag %d", to.Rank, to.Handler, to.Tag)
}

func (c *Channel) postActive(l *link, data []byte, to Target, o *PostOptions, parts [][]byte) (outcome Outcome, why *cause) {
	eager, why := o.eager(l, len(data))
	switch {
	case why != nil:
		return Retry, why
	case uint(to.Handler) >= MaxHandlers:
		return Retry, badHandler(to.Handler)
	case len(parts) > MaxParts:
		return Retry, badArgument("%d parts are more than %d", len(parts), MaxParts)
	}
	h := c.envelope(verbActive, to.Rank, to.Tag, uint32(to.Handler))
	whole, r := eager && len(parts) == 0, l.route(h.A)
	if whole && r.knows(to.Handler) {
		sent, starved := l.sendEager(h, data)
		switch {
		case sent:
			return o.done(), nil
		case starved:
		case !o.Queue:
			return Retry, nil
		default:
			data, outcome = o.keep(data, true)
			l.queueEager(c.posting(l, data, to.Rank, to.Tag, o), h)
			return outcome, nil
		}
	}
	// An order is slower than the message would be once it has credit, or its handler
	// is known. So one at a time is enough: it only has to ensure progress.
	if pending := r.pending(); !o.Queue && (pending >= mostPosted || whole && pending > 0 || !l.clear()) {
		return Retry, nil
	}
	if data, outcome = o.keep(data, whole); l.traffic != nil {
		l.countOrder(actMessage, len(data), parts)
	}
	ord := c.newOrder(l, actMessage, to, data, o)
	ord.notifies = true
	ord.send(eager, parts)
	return outcome, nil
}

// A route is what a link knows of the peer's handlers in one scope. It exists only
// while it holds something, and nil stands for an empty one.
type route struct {
	scope uint64
	// known has the bit of each handler that the peer has confirmed.
	known uint64
	// orders counts those to its handlers that have not ended.
	orders int
}

func (r *route) knows(handler int) bool { return r != nil && r.known>>(handler&(MaxHandlers-1))&1 != 0 }

func (r *route) pending() int {
	if r == nil {
		return 0
	}
	return r.orders
}

func (l *link) route(scope uint64) *route {
	if r := l.lastRoute; r != nil && r.scope == scope {
		return r
	}
	l.lastRoute = l.routes[scope]
	return l.lastRoute
}

// changeRoute calls change on the scope's route.
func (l *link) changeRoute(scope uint64, change func(*route)) {
	r := l.route(scope)
	if r == nil {
		if r = (&route{scope: scope}); l.routes == nil {
			l.routes = map[uint64]*route{}
		}
		l.routes[scope] = r
	}
	if change(r); r.known == 0 && r.orders == 0 {
		delete(l.routes, scope)
		l.lastRoute = nil
	}
}
