// Package hang explains a job that has stopped moving. Each rank gives a
// [Testimony], and [Report] folds them all into a few lines.
package hang

import (
	"cmp"
	"maps"
	"slices"
)

// A Testimony is what one rank is doing.
type Testimony struct {
	// Absence, if set, says why there is no more, as in "has left the job".
	Absence string `json:",omitempty"`
	Items   []Item `json:",omitempty"`
	Omitted int    `json:",omitempty"`
}

// An Item is an entry, and how many times the rank has it.
type Item struct {
	Entry
	Count int
}

// An Entry is a goroutine, an operation, or a goroutine that waits for one.
type Entry struct {
	State State
	Site
	Op
}

// A State says what an entry is. Reports list them in this order.
type State uint8

const (
	// Stuck is a wait that lasted for the whole hearing.
	Stuck State = iota
	// Passing is a wait that began during it.
	Passing
	// Elsewhere is a goroutine that does not wait in the engine.
	Elsewhere
	// Pending is an operation that no goroutine waits for.
	Pending
	// Forgotten is an operation that has completed, but whose request is not consumed.
	Forgotten
	// Unmatched is a message that no receive has asked for.
	Unmatched
)

// A Kind is a sort of operation.
type Kind uint8

// The kinds. Those from Send to Collective have a peer.
const (
	Other Kind = iota
	Send
	Receive
	Probe
	// Reply is the answer of a window's target, which needs no call of the target's.
	Reply
	// Collective is any message of a collective.
	Collective
)

// Any is an open source or tag.
const Any = -1

// An Op describes an operation or a message.
type Op struct {
	Kind Kind `json:",omitempty"`
	// Text describes one of the kind Other.
	Text string `json:",omitempty"`
	// Comm names the communicator. A message knows only its Scope.
	Comm  string `json:",omitempty"`
	Scope uint64 `json:",omitempty"`
	// Self and Peer are ranks of the communicator, which has Size. Size is zero for
	// a message.
	Size, Self, Peer int `json:",omitempty"`
	Tag, Bytes       int `json:",omitempty"`
	// From and To are Self and Peer in the job.
	From, To Actor `json:",omitzero"`
	// Optional is set if another operation can end the same wait.
	Optional bool `json:",omitempty"`
}

// An Actor is a rank of the job, or one of the members that it holds.
type Actor struct{ Rank, Slot int }

// mostPerState bounds the items of a testimony.
const mostPerState = 256

// Testify folds a rank's entries.
func Testify(entries []Entry) (t Testimony) {
	counts := map[Entry]int{}
	for _, e := range entries {
		counts[e]++
	}
	kept := map[State]int{}
	for _, e := range slices.SortedFunc(maps.Keys(counts), compareEntries) {
		if kept[e.State]++; kept[e.State] > mostPerState {
			t.Omitted += counts[e]
		} else {
			t.Items = append(t.Items, Item{e, counts[e]})
		}
	}
	return t
}

func compareEntries(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(a.Place, b.Place), cmp.Compare(a.Call, b.Call),
		cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Tag, b.Tag),
		a.Self-b.Self, a.Peer-b.Peer, a.Bytes-b.Bytes, cmp.Compare(a.Text, b.Text))
}
