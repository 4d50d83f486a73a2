package progress

import (
	"encoding/binary"

	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/transport"
)

// A verb says what a message between two devices means. It is the low byte of
// the header's word C.
type verb uint8

const (
	// verbEager is a whole message: its envelope, and the payload.
	verbEager verb = iota
	// verbOffer is the envelope of a message that stays with its sender. The
	// body holds the sender's transfer id, the size, and a key to read with.
	verbOffer
	// verbAccept asks the sender, whose transfer is A, to deliver a range to
	// the receiver's transfer B. The body holds it, and a key to write with.
	verbAccept
	// verbData carries bytes of transfer A, from offset B.
	verbData
	// verbMoved says that B bytes of transfer A need nothing more.
	verbMoved
	// verbWithdraw asks to forget the offer A, and verbWithdrawn confirms it.
	// An offer that a receive has claimed gets no such answer.
	verbWithdraw
	verbWithdrawn
	// verbCredit returns A bytes of credit. verbStarved asks for more.
	verbCredit
	verbStarved
	// verbBye says that the sender has closed, having received A of the link's
	// eager messages, and that it says so on B links to this rank.
	verbBye
	// verbByeBack answers a bye once no message of the link waits for a
	// receive. A is as in verbBye.
	verbByeBack

	// verbActive is a whole active message. Its handler takes the signature's place.
	verbActive
	// verbKnown and verbUnknown say that scope A has, or no longer has, handler B.
	verbKnown
	verbUnknown
	// verbOrder has the envelope of an active message, and [terms]. verbAnswer ends the
	// order whose ticket is A, with the value B and a verdict in the signature's place.
	verbOrder
	verbAnswer
	// verbLease lends the memory of key A. The body holds its size, its access and the
	// back end's key. verbRecall asks for the lease back, and verbReturn gives it.
	verbLease
	verbRecall
	verbReturn
)

// mostBytes is more than memory could hold.
const mostBytes = 1 << 47

// maxRanks is what fits an envelope's source field.
const maxRanks = 1 << 24

// envelope heads a message: A is the scope, B the tag, and C holds the verb,
// the sender's rank in the channel and the signature of the elements.
func envelope(v verb, scope uint64, tag, source int, signature uint32) transport.Header {
	return markOf(v, signature).envelope(scope, tag, source)
}

// A mark is the part of an envelope's word C that does not depend on the channel.
type mark uint64

func markOf(v verb, signature uint32) mark { return mark(v) | mark(signature)<<32 }

func (m mark) envelope(scope uint64, tag, source int) transport.Header {
	return transport.Header{A: scope, B: uint64(tag), C: uint64(m) | uint64(source)<<8}
}

func verbOf(h transport.Header) verb        { return verb(h.C) }
func signatureOf(h transport.Header) uint32 { return uint32(h.C >> 32) }

func keyOf(h transport.Header) matching.Key {
	return matching.Key{Scope: h.A, Tag: int64(h.B), Source: int32(uint32(h.C) >> 8)}
}

func control(v verb, a, b uint64) transport.Header { return transport.Header{A: a, B: b, C: uint64(v)} }

// A body is the payload of an offer or an accept: two numbers and a key, which
// is zero if there is none.
type body [32]byte

func makeBody(x, y uint64, k transport.Key) (b body) {
	le := binary.LittleEndian
	le.PutUint64(b[0:], x)
	le.PutUint64(b[8:], y)
	le.PutUint64(b[16:], k.Base)
	le.PutUint64(b[24:], k.ID)
	return b
}

// cargo is the place of an offer's key, which a message that fits there takes instead.
func (b *body) cargo() []byte { return b[16:] }

// isOffer reports whether a message is an offer, of a size that memory could hold.
func isOffer(h transport.Header, payload []byte) bool {
	if verbOf(h) != verbOffer || len(payload) != len(body{}) {
		return false
	}
	_, size, _ := (*body)(payload).fields()
	return size < mostBytes
}

func (b *body) fields() (x, y uint64, k transport.Key) {
	le := binary.LittleEndian
	return le.Uint64(b[0:]), le.Uint64(b[8:]), transport.Key{Base: le.Uint64(b[16:]), ID: le.Uint64(b[24:])}
}
