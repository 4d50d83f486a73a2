package collective

import (
	"encoding/binary"

	"github.com/gompi/gompi/internal/quick"
)

// Operations whose lengths only each sender knows take one step on a board. A payload
// starts with a table of words: its own size, and an entry for each receiver. The size
// is in the notice as well, since it says where the payload lies.
//
// An entry has a block's length above offsetBits, and below them its offset in the
// payload. That is zero if the block comes as a message.
const (
	word       = 8
	offsetBits = 20
)

// offer is a step in which the caller has a block of src for each rank of to. Those that
// the board does not carry are left in progress.
func (t *Team) offer(src *Blocks, to span) error {
	// Where each rank has a core, a message's one copy soon beats the board's two.
	most := baySize
	if !t.board.crowded {
		most = 2 * contestFrom
	}
	var offsets [boardRanks]int32
	size := word * (1 + to.size())
	for rank := to.lo; rank < to.hi; rank++ {
		at, n := size, len(src.at(rank))
		if n > cacheLine {
			at = (at + cacheLine - 1) &^ (cacheLine - 1)
		}
		if rank != t.rank && n <= most && at+n <= baySize {
			offsets[rank], size = int32(at), at+n
		}
	}
	room, err := t.draft(size)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(t.board.payload(t.rank, word), uint64(size))
	for rank := to.lo; rank < to.hi; rank++ {
		block, at := src.at(rank), offsets[rank]
		binary.LittleEndian.PutUint64(room[word*(1+rank-to.lo):], uint64(len(block))<<offsetBits|uint64(at))
		if at != 0 {
			quick.Bulk(room[at:], block)
		} else if rank != t.rank {
			t.isend(block, rank)
		}
	}
	return t.publish()
}

// An entry is a block that a rank offers to the caller.
type entry struct{ payload, offset, length int }

// offered waits for the offer of source. The caller has an entry in it: the only one,
// or that of its rank.
func (t *Team) offered(source int, only bool) (entry, error) {
	b := t.board
	if b.step < b.first {
		if err := t.post(nil); err != nil {
			return entry{}, err
		}
	}
	if err := t.read(source, false); err != nil {
		return entry{}, err
	}
	size, index := int(binary.LittleEndian.Uint64(b.payload(source, word))), t.rank
	if only {
		index = 0
	}
	e := binary.LittleEndian.Uint64(b.payload(source, size)[word*(1+index):])
	return entry{size, int(e & (1<<offsetBits - 1)), int(e >> offsetBits)}, nil
}

// accept fills dst from the offer of source, now or by [Round.wait].
func (t *Team) accept(dst []byte, source int, only bool) error {
	e, err := t.offered(source, only)
	switch {
	case err != nil || e.length != len(dst):
		return t.received(t.member(source), len(dst), e.length, err)
	case e.offset == 0:
		t.irecv(dst, source)
	default:
		quick.Bulk(dst, t.shown(source, e.payload, e.offset, e.length))
	}
	return nil
}
