package progress

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/packetpool"
)

type kind uint8

const (
	kindSend kind = iota
	kindReceive
	kindProbe
	kindClaim
	// kindAllocate is a receive that has no buffer yet.
	kindAllocate
	kindPromise
	// The last two are not calls, but messages that nobody expected.
	kindEager
	kindOffer
)

// finished is the low bit of an op's state. The others count its uses.
const finished = 1

// An op is a send, a receive, a probe or an unexpected message. Ops are
// recycled, and a handle names one use of one by its state.
//
// Ownership:
//   - Its maker owns an op until it enters the table or its device's lock drops.
//   - While it is pending, its device's lock guards it. Every completion holds
//     that lock, so a holder who sees it pending knows that it stays so.
//   - Storing finished passes it to whoever advances the state to the next use,
//     under the lock of its home.
type op struct {
	// entry's key is the pattern of a pending receive, and otherwise the
	// message's envelope.
	entry matching.Entry[*op]
	state uint32
	kind  kind
	// rare is set if notifies or any field of extra is, and on all that wait in the table but
	// plain receives without a context.
	rare bool
	// task is set on the ops of [Channel.Go]. It never changes, nor do dev and home.
	task bool
	// notifies is set if no caller will consume the op. Its end is reported to its
	// whole, or else to a completion, with id.
	notifies bool
	dev      *device
	home     *opList
	ch       *Channel
	typ      *Type
	buf      []byte
	// size is the message's, in bytes.
	size int
	next *op // In a free list.

	// link is where a message came from, or where a delayed send goes.
	link *link
	// A message's payload lies in small or spill. signature is its elements'.
	spill     *[]byte
	small     body
	signature uint32
	// serial is the op's number in its home.
	serial uint16
	// recalled is set on an offer once its sender has asked for it back.
	recalled bool

	*extra
}

// extra is what an op that meets no delay or trouble never touches.
// Messages, of which there may be millions, all share noExtra and only read it.
type extra struct {
	err   error
	watch *watch
	// berth holds a waiter that dozes.
	berth proc.Berth
	// dest is a send's destination in its channel.
	dest int
	// lost counts a failed send until its caller learns of it.
	lost *atomic.Int32
	// parcel is a send's place in the backlog, and transfer its rendezvous.
	parcel   *parcel
	transfer *transfer
	// claimed is the message that a claim took.
	claimed *op
	// cancel is a promise's answer to cancellation.
	cancel func()
	// work is a task's, until it runs.
	work func() (Status, error)

	// These hear of the end of an op that notifies.
	whole whole
	to    Completion
	id    uint64
	// packet holds the buffer, if that is borrowed.
	packet *packetpool.Packet
	annex  *Annex
	// charge is what the op counts for in a profile.
	charge *meter.Pending
}

var noExtra extra

// makeOp returns an op with an extra of its own.
func makeOp(d *device, home *opList) *op {
	both := new(struct {
		op
		own extra
	})
	o := &both.op
	o.entry.Value, o.dev, o.home, o.extra = o, d, home, &both.own
	return o
}

func (o *op) isMessage() bool { return o.kind >= kindEager }

// use returns the state of an op that the caller owns.
func (o *op) use() uint32 { return atomic.LoadUint32(&o.state) }

// pending reports whether the use of o that began in the given state goes on.
func (o *op) pending(use uint32) bool { return atomic.LoadUint32(&o.state) == use }

// complete ends o, which the caller must not touch again. It needs o's device.
func (o *op) complete() {
	if o.rare {
		o.announce()
	} else {
		o.markFinished()
	}
}

// announce completes an op that somebody may be watching.
func (o *op) announce() {
	if o.charge != nil {
		o.settle(o.charge)
	}
	if o.rouse(); o.watch != nil {
		o.watch.fire(o)
	} else {
		o.finish()
	}
}

func (o *op) finish() {
	if o.notifies {
		o.report()
	} else {
		o.markFinished()
	}
}

// table returns the one in which a receive or a message waits.
func (o *op) table() *matching.Table[*op] { return o.dev.tableOf(o.entry.Key.Scope) }

func (o *op) markFinished() { spin.StoreRelease(&o.state, o.use()|finished) }

func (o *op) setError(c *cause) { o.rare, o.err = true, c.in(o.dev.engine.rank, o.String()) }

func (o *op) fail(c *cause) {
	o.setError(c)
	if o.kind == kindSend && o.whole == nil && !c.local && errors.Is(c.err, ErrClosed) && reported(o.ch.scope) != 0 {
		o.lost = &o.ch.engine.peers[c.rank].lost
		o.lost.Add(1)
	}
	o.complete()
}

// clear resets the extra fields of a consumed op, and returns its error.
func (o *op) clear() error {
	err := o.err
	if o.lost != nil {
		o.lost.Add(-1)
	}
	o.rare, o.notifies, *o.extra = false, false, extra{}
	return err
}

// String describes the call, with ranks as its caller numbers them.
func (o *op) String() string {
	k := o.entry.Key
	if o.whole != nil {
		return o.whole.String()
	}
	if o.kind == kindSend {
		return fmt.Sprintf("send %d bytes to rank %d, tag %d", len(o.buf), o.dest, k.Tag)
	}
	return describeReceive(o.kind, int(k.Source), int(k.Tag))
}

func describeReceive(k kind, source, tag int) string {
	verb, from, with := "receive", fmt.Sprint("rank ", source), fmt.Sprint("tag ", tag)
	if k == kindProbe {
		verb = "probe for a message"
	}
	if source == Any {
		from = "any rank"
	}
	if tag == Any {
		with = "any tag"
	}
	return fmt.Sprintf("%s from %s, %s", verb, from, with)
}

// status describes the message of an op that has one.
func (o *op) status() Status { return statusOf(o.entry.Key, o.typ, o.size) }

func statusOf(k matching.Key, t *Type, size int) Status {
	return Status{Source: int(k.Source), Tag: int(k.Tag), Count: t.count(size)}
}
