package progress

import (
	"fmt"
)

// revoked names traffic that is revoked: one tag of a scope, or [Any].
type revoked struct {
	Scope uint64
	Tag   int64
}

// A revokedChannel names that traffic for each slot, from the first.
type revokedChannel struct {
	First revoked
	Width int
}

type revokeNotice struct {
	What []revokedChannel
	// Rank is to blame.
	Rank   int
	Reason string
}

// Revoke fails the operations with the given tag, or all if it is [Any], of some
// of the engine's channels at once: on every member, now and from now on. Matched
// messages still arrive, and others are dropped. The errors match [ErrRevoked],
// quote the reason, and blame the rank that it blames, or else this one.
func (e *Engine) Revoke(reason error, tag int, channels ...*Channel) {
	n := &revokeNotice{Rank: e.rank, Reason: fmt.Sprintf("%.1000s", reason)}
	for _, c := range channels {
		n.What = append(n.What, revokedChannel{revoked{c.base, int64(tag)}, c.group.Width()})
	}
	if p, ok := reason.(*PeerError); ok { //nolint:errorlint // A wrapped one is a context's cause.
		n.Rank = p.Peer
	}
	e.broadcast(notice{Revoke: n})
	e.revoke(n)
}

func (e *Engine) revoke(n *revokeNotice) {
	why := &cause{rank: n.Rank, err: fmt.Errorf("%w after: %s", ErrRevoked, n.Reason)}
	e.mu.Lock()
	for _, c := range n.What {
		if e.revoked[c.First] != nil {
			continue
		}
		for slot := range uint32(min(c.Width, MaxMembers)) {
			what := revoked{c.First.Scope + place{slot: slot}.offset(), c.First.Tag}
			e.trouble.Or(troubleBit(what.Scope))
			e.revoked[what] = why
		}
	}
	e.mu.Unlock()
	e.requestSweep()
}

// revocation returns why traffic with this scope and tag is revoked, or nil.
func (e *Engine) revocation(scope uint64, tag int64) *cause {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if why := e.revoked[revoked{scope, Any}]; why != nil {
		return why
	}
	return e.revoked[revoked{scope, tag}]
}
