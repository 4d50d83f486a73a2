// Package quiet detects that a distributed computation has ended, by counting in
// waves.
//
// Work is anything that can cause more: a message on its way, a call, a task. Each
// piece is counted as begun, on any rank, before it can be seen, and as ended, on
// any rank, after all that it causes has been counted as begun. Counts never fall.
//
// A wave sums the ranks' counts, and no rank starts one before all have read their
// counts for the last. So there is a moment between two waves at which
//
//	ended in the first <= ended <= begun <= begun in the second,
//
// and if the outer two are equal, no work was left then.
package quiet

import (
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// A Tally counts pieces of work. Failed is its user's, and is only summed.
type Tally struct{ Begun, Ended, Failed uint64 }

// Await returns the sum of the ranks' tallies once no work is left. It is a
// collective of c, and obeys its context. Work that no other work causes is waited
// for if it began before its rank called Await.
//
// count returns this rank's tally, or an error, which ends the wait on this rank
// alone. To save waves, it should first wait until the rank has nothing to do.
func Await(c *mpi.Comm, count func() (Tally, error)) (Tally, error) {
	var last Tally
	for wave, start := 0, time.Now(); ; wave++ {
		mine, err := count()
		if err != nil {
			return Tally{}, err
		}
		sum, err := mpi.AllreduceOne(c, mine, add)
		if err != nil || wave > 0 && sum.Begun == last.Ended {
			return sum, err
		}
		if last = sum; wave > 0 && sum.Begun != sum.Ended {
			rest(time.Since(start))
		}
	}
}

func add(dst, a, b []Tally) {
	for i := range dst {
		dst[i] = Tally{a[i].Begun + b[i].Begun, a[i].Ended + b[i].Ended, a[i].Failed + b[i].Failed}
	}
}

// rest keeps the waves of a long wait from taking the work's processors. It adds a
// small share to the wait, once that is long enough for Go's timers.
func rest(waited time.Duration) {
	const share, shortest, longest = 8, 250 * time.Microsecond, 4 * time.Millisecond
	if pause := waited / share; pause >= shortest {
		time.Sleep(min(pause, longest))
	}
}
