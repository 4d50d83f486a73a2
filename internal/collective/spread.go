package collective

import (
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// Ranks that share cores go at the pace of the fullest. The kernel takes hundreds of
// milliseconds to even out processes that keep yielding, since all of them look too
// busy to move. So they do it themselves, and leave it free to overrule them.
const (
	// spreadSteps is how often a rank looks at where the others are.
	spreadSteps = 32
	// A rank that has moved stays for a time, which doubles with every move.
	shortestStay, longestStay = time.Millisecond, time.Second
)

type spreader struct{ stay, until time.Duration }

// spread moves the caller to an emptier core, if it is the last rank on its own.
func (b *board) spread() {
	for rank := range b.cores {
		b.cores[rank] = b.notice(rank, max(b.known[rank], b.floor)).core
	}
	own := spin.Core()
	b.cores[b.rank] = own
	for _, core := range b.cores[b.rank+1:] {
		if core == own {
			return
		}
	}
	ranksOn := func(core uint32) (n int) {
		for _, c := range b.cores {
			if c == core {
				n++
			}
		}
		return n
	}
	if now := proc.Now(); now >= b.until && spin.MoveToEmptier(own, ranksOn) {
		b.stay = min(max(2*b.stay, shortestStay), longestStay)
		b.until = now + b.stay
	}
}
