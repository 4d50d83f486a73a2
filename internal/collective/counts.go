package collective

import "github.com/gompi/gompi/internal/quick"

// Ranks that gather blocks of any length first swap tickets. A ticket has a count, and
// room for a short block as its rider. If all blocks fit, no second round is needed.

// riderRoom returns the length of the longest rider.
func (t *Team) riderRoom() int {
	if t.board != nil {
		return longestRider.cheap
	}
	return min(t.limit(longestRider), allRiders/t.size&^(word-1))
}

// AllgatherCounts is Allgather for one word per rank, whatever the round's elements.
// Another operation may follow in the round. If that is Allgatherv, next is its src.
func (t *Team) AllgatherCounts(dst, src, next []byte) (err error) {
	size := word + t.riderRoom()
	var own []byte
	if t.board == nil {
		t.tickets = t.Scratch(t.size * size)
		own = t.tickets[t.rank*size:][:size]
	} else if own, err = t.draft(size); err != nil {
		return err
	}
	if quick.Copy(own, src); word+len(next) <= size {
		quick.Copy(own[word:], next)
	}
	if t.board == nil {
		err = t.allgatherShort(t.tickets, own)
	} else if err = t.publish(); err == nil {
		err = t.readAll()
	}
	for rank := 0; rank < t.size && err == nil; rank++ {
		quick.Copy(dst[rank*word:], t.ticket(rank, size, 0, word))
	}
	return err
}

// ticket returns n bytes, from at, of a rank's ticket of the given size.
func (t *Team) ticket(rank, size, at, n int) []byte {
	if t.board != nil {
		return t.shown(rank, size, at, n)
	}
	return t.tickets[rank*size+at:][:n]
}

// takeRiders fills dst after [Team.AllgatherCounts].
func (t *Team) takeRiders(dst *Blocks) {
	size := word + t.riderRoom()
	for rank := range t.size {
		block := dst.at(rank)
		quick.Copy(block, t.ticket(rank, size, word, len(block)))
	}
}
