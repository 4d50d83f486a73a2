package progress

import (
	"github.com/gompi/gompi/internal/quick"
)

// A Remote is a place in the registered memory of a channel's member.
type Remote struct {
	Rank   int
	Key    Key
	Offset int
}

// Put copies src to a member's memory. When it has completed, the bytes are there.
//
// Remote operations are not ordered among each other: wait for one to complete
// before posting another that depends on it. A bad key, access or range fails with
// [ErrAccess], from the post or in its event, and touches no memory.
func (c *Channel) Put(src []byte, to Remote, o PostOptions) (Outcome, error) {
	return c.remote(&terms{action: actPut}, src, to, Target{Rank: to.Rank}, nil, &o)
}

// PutNotify is [Channel.Put], after which the member's handler gets an event with
// the tag, whose Data is the range that was filled.
func (c *Channel) PutNotify(src []byte, to Remote, handler, tag int, o PostOptions) (Outcome, error) {
	return c.remote(&terms{action: actPut, notifies: true}, src, to, Target{to.Rank, handler, tag}, nil, &o)
}

// Get fills dst from a member's memory.
func (c *Channel) Get(dst []byte, from Remote, o PostOptions) (Outcome, error) {
	return c.remote(&terms{action: actGet}, dst, from, Target{Rank: from.Rank}, nil, &o)
}

// FetchAdd adds to the 64-bit word at an offset that is a multiple of 8, and stores
// its former value in old, unless that is nil. It is atomic with the remote
// operations of all ranks, and with package sync/atomic on the word's owner.
func (c *Channel) FetchAdd(old *uint64, at Remote, delta uint64, o PostOptions) (Outcome, error) {
	return c.remote(&terms{action: actFetchAdd, operand: delta}, nil, at, Target{Rank: at.Rank}, old, &o)
}

// CompareSwap is like [Channel.FetchAdd], but replaces the word if it equals expected.
func (c *Channel) CompareSwap(old *uint64, at Remote, expected, replacement uint64, o PostOptions) (Outcome, error) {
	t := terms{action: actCompareSwap, operand: replacement, compare: expected}
	return c.remote(&t, nil, at, Target{Rank: at.Rank}, old, &o)
}

// mappedMost is how much a post copies itself, keeping the device meanwhile.
const mappedMost = 256 << 10

func (c *Channel) remote(t *terms, local []byte, at Remote, to Target, result *uint64, o *PostOptions) (Outcome, error) {
	if t.key, t.offset, t.size = at.Key, uint64(at.Offset), uint64(len(local)); t.action.atomic() {
		t.size = wordSize
	}
	l, why := c.enter(to.Rank, to.Tag, false)
	if why == nil {
		var outcome Outcome
		if outcome, why = c.postRemote(l, t, local, to, result, o); why == nil {
			return l.leave(outcome), nil
		}
		l.dev.lock.Unlock()
	}
	return Retry, why.in(c.engine.rank, t.describe(at.Rank))
}

func (c *Channel) postRemote(l *link, t *terms, local []byte, to Target, result *uint64, o *PostOptions) (Outcome, *cause) {
	eager, why := o.eager(l, len(local))
	switch {
	case why != nil:
		return Retry, why
	case int64(t.offset) < 0:
		return Retry, badArgument("the offset is negative")
	case t.action.atomic() && t.offset%wordSize != 0:
		return Retry, badArgument("the offset is not a multiple of 8")
	case uint(to.Handler) >= MaxHandlers:
		return Retry, badHandler(to.Handler)
	}
	le := l.lease(t.key)
	if le != nil {
		if v := t.check(le.size, le.access); v != granted {
			return Retry, v.cause(l.rank, le.size)
		}
	}
	busy := l.orders >= mostPosted
	if t.notifies {
		// Only the target can refuse an unknown handler before the bytes have moved. And
		// one message that carries them beats a write and a message.
		r := l.route(c.scopeOf(to.Rank))
		if busy = r.pending() >= mostPosted; !r.knows(to.Handler) || eager && le != nil && le.mapped == nil {
			le = nil
		}
	}
	if o.Protocol == Inline || o.Protocol == Eager {
		le = nil
	}
	mapped := le != nil && le.mapped != nil && len(local) <= mappedMost
	if (!mapped || t.notifies) && !o.Queue && (busy || !l.clear()) {
		return Retry, nil
	}
	if l.traffic != nil {
		l.countOrder(t.action, int(t.size), nil)
	}
	if mapped {
		if t.touch(le.mapped[t.offset:][:t.size], local, result); t.action == actGet {
			return Done, nil
		} else if !t.notifies {
			return o.done(), nil
		}
		t.action, le = actNotify, nil
	}
	ord := c.newOrder(l, t.action, to, local, o)
	if ord.terms, ord.result = *t, result; le == nil || !ord.carry(le) {
		ord.send(eager, nil)
	}
	return Posted, nil
}

// touch does an action on memory that this process can address.
func (t *terms) touch(place, local []byte, result *uint64) {
	switch t.action {
	case actPut:
		quick.Copy(place, local)
	case actGet:
		quick.Copy(local, place)
	case actFetchAdd, actCompareSwap:
		if old := t.apply(place); result != nil {
			*result = old
		}
	}
}

// Map returns a member's registered memory itself, or nil if this process cannot
// address it. It can if that is the caller's own, or came from [Engine.Alloc] on
// the same host. Map waits for the member's device to answer.
//
// The slice is never unmapped, so it cannot fault. But nothing checks or revokes
// its use: the ranks have to agree on that themselves.
func (c *Channel) Map(rank int, key Key) ([]byte, error) {
	done := c.engine.NewSync(1)
	t, at := terms{action: actLease}, Remote{Rank: rank, Key: key}
	outcome, err := c.remote(&t, nil, at, Target{Rank: rank}, nil, &PostOptions{Completion: done, Queue: true})
	if outcome == Posted {
		_, err = done.Wait(c.ctx)
	}
	if err != nil {
		return nil, err
	}
	l, why := c.enter(rank, 0, false)
	if why != nil {
		return nil, why.in(c.engine.rank, t.describe(rank))
	}
	defer l.dev.lock.Unlock()
	if le := l.lease(key); le != nil {
		return le.mapped, nil
	}
	return nil, nil
}
