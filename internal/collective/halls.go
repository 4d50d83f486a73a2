package collective

import (
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/gompi/gompi/progress"
)

const (
	// boardAfter is how many collectives show that a channel is worth a board.
	boardAfter = 8
	// mostHalls bounds the boards that a rank provides. Further channels use messages.
	mostHalls = 16
)

// Halls holds the memory of the boards for which a rank is the first of its node.
type Halls struct {
	mu   sync.Mutex
	open []hall
}

type hall struct {
	mem   []byte
	ranks int32
}

// provide returns memory for a board, or nil. It first frees those that all have left.
func (h *Halls) provide(e *progress.Engine, ranks int) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = slices.DeleteFunc(h.open, func(old hall) bool {
		lobbies, _ := overlay[lobby](old.mem, 1)
		return lobbies[0].left.Load() >= old.ranks && e.Free(old.mem) == nil
	})
	if len(h.open) == mostHalls {
		return nil
	}
	mem, err := e.Alloc(boardSize(ranks))
	if err != nil {
		return nil // Messages need no such memory.
	}
	h.open = append(h.open, hall{mem, int32(ranks)})
	return mem
}

func suitsBoards(ch *progress.Channel, node int) bool {
	dear, _ := ch.Engine().CallsKernel()
	return node > 1 && node <= boardRanks && ch.Group().Width() == 1 && !dear
}

// MayBoard reports whether a collective may pass wholly through a board. All ranks get
// the same answer.
func MayBoard(ch *progress.Channel, tag, node int) bool {
	return tag >= boardAfter && node == len(ch.Group().Members) && suitsBoards(ch, node)
}

// WantsBoard reports whether the collective that has just begun must first call
// [Round.MakeBoard]. All ranks get the same answer.
func (r *Round) WantsBoard() bool { return r.board == nil && r.tag >= max(r.boardDue, boardAfter) }

// MakeBoard gives each node a board if all its ranks can map it.
func (r *Round) MakeBoard(e *progress.Engine, h *Halls) error {
	t := &r.all
	if !suitsBoards(r.ch, t.perNode) {
		r.boardDue = wakeTag
		return nil
	}
	// After this no rank can have refused the call, so all come to one conclusion.
	if err := t.Barrier(); err != nil {
		return err
	}
	node := t.node()
	b, err := node.negotiate(e, h)
	if err != nil {
		return err
	}
	// Nodes may differ in their luck, but must try again together.
	if t.layered() {
		ok, err := t.unanimous(b != nil)
		if b != nil && !ok {
			b.lobby.left.Add(1)
			b = nil
		}
		if err != nil {
			return err
		}
	}
	if r.board, r.boardDue = b, 4*r.tag; b != nil {
		r.cleanup = runtime.AddCleanup(r, func(l *lobby) { l.left.Add(1) }, b.lobby)
		r.UseBoard()
	}
	return nil
}

// negotiate returns the node's new board, or nil on all its ranks.
func (t *Team) negotiate(e *progress.Engine, h *Halls) (b *board, err error) {
	var mem []byte
	offer := t.Scratch(9) // A key, and whether the host is crowded.
	if clear(offer); t.rank == 0 {
		if mem = h.provide(e, t.size); mem != nil {
			m, err := e.Register(mem, progress.Read|progress.Write|progress.Atomic)
			if err != nil {
				return nil, err
			}
			defer func() { _ = m.Deregister() }() // It fails only if repeated. Mappings outlast it.
			if binary.LittleEndian.PutUint64(offer, uint64(m.Key())); e.SharesCores() {
				offer[8] = 1
			}
		}
	}
	if err := t.bcastTree(offer, 0); err != nil {
		return nil, err
	}
	key := progress.Key(binary.LittleEndian.Uint64(offer))
	if key == 0 {
		return nil, nil
	}
	if t.rank != 0 {
		// The key is gone only if the first rank has failed, which the vote will report.
		if mem, err = t.ch.Map(t.member(0), key); err != nil && !errors.Is(err, progress.ErrAccess) {
			return nil, err
		}
	}
	if len(mem) == boardSize(t.size) {
		b = newBoard(mem, t.rank, t.size, offer[8] != 0)
	}
	ok, err := t.unanimous(b != nil)
	if ok {
		return b, nil
	}
	if t.rank == 0 && err == nil {
		b.lobby.left.Store(int32(t.size))
	}
	return nil, err
}

// unanimous reports whether all ranks vote yes.
func (t *Team) unanimous(vote bool) (bool, error) {
	ballot := t.Scratch(t.unit) // Reductions work in whole elements.
	if clear(ballot); vote {
		ballot[0] = 1
	}
	err := t.allreduceShort(ballot, ballot, func(dst, a, b []byte) { dst[0] = a[0] & b[0] })
	return err == nil && ballot[0] == 1, err
}

// UseBoard lets the collective that has just begun use the board, if there is one.
// It must then end with [Round.KeepStep].
func (r *Round) UseBoard() {
	if b := r.board; b != nil {
		if b.first = b.step + 1; r.all.local() {
			r.all.board = b
		}
		r.boarding = true
	}
}

// Close gives up the round's board, for good.
func (r *Round) Close() {
	if b := r.board; b != nil {
		r.cleanup.Stop()
		b.lobby.left.Add(1)
		r.board = nil
	}
}
