package progress

import (
	"errors"
	"fmt"
)

// revoked names traffic that is revoked: one tag of a scope, or [Any].
type revoked struct {
	Scope uint64
	Tag   int64
}

type revokeNotice struct {
	What revoked
	// Rank is to blame.
	Rank   int
	Reason string
}

// Revoke fails the channel's operations with the given tag, or all of them if
// it is [Any], on every member, now and from now on. Matched messages still
// arrive, and others are dropped. The errors match [ErrRevoked], quote the
// reason, and blame the rank that it blames, or else this one.
func (c *Channel) Revoke(tag int, reason error) {
	e := c.engine
	n := &revokeNotice{What: revoked{c.scope, int64(tag)}, Rank: e.rank, Reason: reason.Error()}
	if p, ok := errors.AsType[*PeerError](reason); ok {
		n.Rank = p.Peer
	}
	e.broadcast(notice{Revoke: n})
	e.revoke(n)
}

func (e *Engine) revoke(n *revokeNotice) {
	e.mu.Lock()
	if e.revoked[n.What] == nil {
		e.revoked[n.What] = &cause{rank: n.Rank, err: fmt.Errorf("%w after: %s", ErrRevoked, n.Reason)}
	}
	e.mu.Unlock()
	e.trouble.Or(troubleBit(n.What.Scope))
	e.eachDevice(func(d *device) {
		d.sweep(stranded)
		for _, l := range d.used {
			for _, o := range l.sends() {
				if why := e.revocation(o.entry.Key.Scope, o.entry.Key.Tag); why != nil {
					l.recall(o, why)
				}
			}
			l.loopBack()
		}
	})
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
