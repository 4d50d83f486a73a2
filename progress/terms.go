package progress

import (
	"encoding/binary"
	"fmt"

	"github.com/gompi/gompi/transport"
)

// An action is what an order asks for.
type action uint8

const (
	actMessage action = iota
	actPut
	actGet
	actFetchAdd
	actCompareSwap
	// actNotify reports a put whose bytes are in place already.
	actNotify
	// actLease does nothing, but is answered with a lease like the others.
	actLease
	actions
)

// needs returns the access that an action on memory needs.
func (a action) needs() Access {
	return [actions]Access{
		actPut: Write, actNotify: Write, actGet: Read, actFetchAdd: transport.FetchAdd, actCompareSwap: transport.CompareSwap,
	}[a]
}

func (a action) atomic() bool { return a == actFetchAdd || a == actCompareSwap }

// terms begin an order's payload. An offer for each part follows, and then size
// bytes if they are inline.
type terms struct {
	action action
	// notifies is set if the handler in the envelope is to get an event.
	notifies, inline bool
	ticket           uint64
	key              Key
	offset, size     uint64
	operand, compare uint64
}

const termsSize = 7 * 8

func (t *terms) append(b []byte) []byte {
	flags := uint64(t.action)
	if t.notifies {
		flags |= 1 << 8
	}
	if t.inline {
		flags |= 1 << 9
	}
	for _, word := range [...]uint64{flags, t.ticket, uint64(t.key), t.offset, t.size, t.operand, t.compare} {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}

// parseOrder cuts up an order's payload, and reports whether it is well formed.
func parseOrder(b []byte) (t terms, offers, data []byte, ok bool) {
	if len(b) < termsSize || len(b) > maxEager {
		return t, nil, nil, false
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }
	t = terms{action(word(0)), word(0)>>8&1 != 0, word(0)>>9&1 != 0, word(1), Key(word(2)), word(3), word(4), word(5), word(6)}
	offers = b[termsSize:]
	if t.action >= actions || t.size >= mostBytes || t.inline && (t.action > actPut || t.size > uint64(len(offers))) {
		return t, nil, nil, false
	}
	least := 0
	if t.inline {
		offers, data = offers[:len(offers)-int(t.size)], offers[len(offers)-int(t.size):]
	} else if t.action <= actGet {
		least = 1
	}
	n := len(offers) / len(body{})
	ok = len(offers)%len(body{}) == 0 && n >= least && (n == least || t.action == actMessage && n <= least+MaxParts)
	for i := 0; ok && i < n; i++ {
		_, size, _ := offerAt(offers, i).fields()
		ok = size < mostBytes && (i >= least || size == t.size)
	}
	switch t.action {
	case actMessage, actNotify:
		ok = ok && t.notifies
	case actPut:
	default:
		ok = ok && !t.notifies && (!t.action.atomic() || t.size == wordSize)
	}
	return t, offers, data, ok
}

func offerAt(offers []byte, i int) *body { return (*body)(offers[i*len(body{}):]) }

// check returns the verdict on the order, for memory of the given kind.
func (t *terms) check(size uint64, access Access) verdict {
	switch needs := t.action.needs(); {
	case access&needs != needs:
		return refusedAccess
	case t.offset > size || t.size > size-t.offset:
		return refusedRange
	}
	return granted
}

func (t *terms) describe(rank int) string {
	switch t.action {
	case actGet:
		return fmt.Sprintf("get %d bytes from rank %d, offset %d", t.size, rank, t.offset)
	case actFetchAdd:
		return fmt.Sprintf("fetch and add on rank %d, offset %d", rank, t.offset)
	case actCompareSwap:
		return fmt.Sprintf("compare and swap on rank %d, offset %d", rank, t.offset)
	case actLease:
		return fmt.Sprintf("map memory of rank %d", rank)
	}
	return fmt.Sprintf("put %d bytes to rank %d, offset %d", t.size, rank, t.offset)
}

// A verdict answers an order. All but granted mean that no memory was touched.
type verdict uint8

const (
	granted verdict = iota
	refusedHandler
	refusedKey
	refusedAccess
	// refusedRange comes with the size of the memory.
	refusedRange
	refusedClosed
)

// cause returns nil unless v is a refusal by the given rank.
func (v verdict) cause(rank int, value uint64) *cause {
	var err error
	switch v {
	case refusedHandler:
		err = ErrHandler
	case refusedKey:
		err = fmt.Errorf("%w: the key names none of the rank's memory", ErrAccess)
	case refusedAccess:
		err = fmt.Errorf("%w: the memory was not registered for this operation", ErrAccess)
	case refusedRange:
		err = fmt.Errorf("%w: the memory has only %d bytes", ErrAccess, value)
	case refusedClosed:
		err = ErrClosed
	default:
		return nil
	}
	return &cause{rank: rank, err: err}
}
