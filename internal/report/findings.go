package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/gompi/gompi/internal/runs"
	"github.com/gompi/gompi/profile"
)

// find notes what stands out.
func (d *digest) find(p *profile.Profile) {
	var closed []*profile.Rank
	var open []int
	for i := range p.Ranks {
		if r := &p.Ranks[i]; r.State == profile.Closed {
			closed = append(closed, r)
		} else {
			open = append(open, i)
		}
	}
	if len(open) > 0 {
		d.say("incomplete: %s did not close, so later work is not counted", runs.Ranks(open))
	}
	if d.Slow = -1; len(closed) == 0 {
		return
	}
	// What is less than a tenth of the job, or what a scheduler might put a rank off
	// for, is not worth a word.
	least := max(d.Elapsed/10, 10*time.Millisecond)
	if rank, most, median := extreme(closed, (*profile.Rank).Computing); most-median >= least {
		d.Slow = rank
		d.say("rank %d is the slowest: %s outside communication, where the median rank spent %s", rank, duration(most), duration(median))
	}
	if rank, most, _ := extreme(closed, func(r *profile.Rank) time.Duration { return r.RunQueue }); most >= least {
		d.say("rank %d waited longest for a core: its threads spent %s in the run queue", rank, duration(most))
	}
}

func (d *digest) say(format string, args ...any) {
	d.Findings = append(d.Findings, fmt.Sprintf(format, args...))
}

// extreme returns the rank that has the most of something, and what the median one has.
func extreme(ranks []*profile.Rank, of func(*profile.Rank) time.Duration) (rank int, most, median time.Duration) {
	amounts := make([]time.Duration, len(ranks))
	for i, r := range ranks {
		amounts[i] = of(r)
	}
	most = slices.Max(amounts)
	rank = ranks[slices.Index(amounts, most)].Rank
	slices.Sort(amounts)
	return rank, most, amounts[(len(amounts)-1)/2]
}
