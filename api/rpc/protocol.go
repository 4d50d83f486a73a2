package rpc

import (
	"encoding/binary"
	"hash/fnv"
	"sync"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/progress"
)

// The IDs of a node's events. The first three are active messages.
const (
	// A request's tag is a functionID. It holds a header and the argument.
	requestEvent = iota
	// A reply's tag is a slot and a verdict. It holds the result, or an excuse.
	replyEvent
	// A receipt says that one-way calls have ended; see receipt.
	receiptEvent
	// A nudge only ends a wait for events.
	nudgeEvent
	// A departure says that a rank can no longer be reached. Its ID is this plus the rank.
	departureEvent
)

// A functionID is 32 bits of the hash of a function's name, above 31 of the hash of
// that and its signature.
type functionID int

const signatureBits = 31

func identify(name string, argument, result uint64) functionID {
	h := fnv.New64a()
	h.Write([]byte(name))
	ofName := h.Sum64()
	h.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, argument), result))
	fold := func(sum uint64) uint32 { return uint32(sum>>32 ^ sum) }
	return functionID(fold(ofName))<<signatureBits | functionID(fold(h.Sum64())>>1)
}

func (id functionID) sameName(other functionID) bool { return (id^other)>>signatureBits == 0 }

// A header starts a request.
type header struct {
	// slot is where the caller keeps the call, or oneWay.
	slot uint32
	// depth counts the handlers that have led to the call. overdraft is set if the
	// call passed a full window.
	depth     uint32
	overdraft bool
}

const (
	oneWay     = 0
	headerSize = 8
	// deepest is where depths wrap round to one.
	deepest = 1<<31 - 1
)

func (h header) put(data []byte) {
	word := uint64(h.slot)<<32 | uint64(h.depth)<<1
	if h.overdraft {
		word |= 1
	}
	binary.LittleEndian.PutUint64(data, word)
}

func headerOf(data []byte) header {
	word := binary.LittleEndian.Uint64(data)
	return header{uint32(word >> 32), uint32(word) >> 1, word&1 != 0}
}

const verdictBits = 8

func replyTag(slot uint32, v verdict) int { return int(slot)<<verdictBits | int(v) }

func parseReplyTag(tag int) (slot int, v verdict) { return tag >> verdictBits, verdict(tag) }

// A receipt gives back a share of a window, and the overdraft of a depth unless that
// is zero.
type receipt struct {
	cost      int
	overdraft uint32
}

var receipts = wire.For[receipt]()

// drafts holds messages to write in.
var drafts = sync.Pool{New: func() any { return new(wire.Message) }}

// draft returns a message whose first bytes are reserved.
func draft(reserved int) *wire.Message {
	m := drafts.Get().(*wire.Message)
	m.Data = append(m.Data[:0], make([]byte, reserved)...)
	return m
}

// post sends a draft, without waiting, and disposes of it. Windows bound what the
// engine has to queue. If sent is not nil, it gets one event, once the parts are free.
func (n *Node) post(m *wire.Message, to progress.Target, sent progress.Completion) error {
	outcome, err := n.channel.PostActive(m.Data, to, progress.PostOptions{Completion: sent, Queue: true}, m.Parts...)
	if outcome != progress.Posted && len(m.Parts) == 0 {
		drafts.Put(m)
	}
	return err
}
