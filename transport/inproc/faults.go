package inproc

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/gompi/gompi/transport"
)

const (
	defaultQueue = 256
	maxDelay     = 8 // Polls.
)

var errRegister = errors.New("inproc: injected failure to register memory")

// Faults says how a [Fabric] misbehaves. The zero value never does.
//
// Each device draws its faults from Seed and its endpoint number alone, so the
// same calls in the same order meet the same faults. The order in which
// goroutines make those calls remains the scheduler's.
type Faults struct {
	Seed uint64
	// Retry is the chance that a post answers [transport.Retry] for no reason.
	Retry float64
	// Delay is the chance that a message, or a transfer's start or end, is held
	// back for a few polls. Other peers' messages overtake it; its own peer's
	// do not.
	Delay float64
	// Refuse is the chance that Register fails, and that a transfer touches
	// nothing and ends with [transport.ErrRefused].
	Refuse float64
	// Queue is how many messages from one peer may await a device's next Poll.
	// Zero means 256.
	Queue int
	// Withhold is the set of operations that devices do not offer.
	Withhold transport.Op
	// HostCopies is what devices declare in their limits.
	HostCopies bool
}

func (f Faults) check() error {
	for _, chance := range []float64{f.Retry, f.Delay, f.Refuse} {
		if !(0 <= chance && chance <= 1) {
			return fmt.Errorf("inproc: Retry (%v), Delay (%v) and Refuse (%v) must be between 0 and 1", f.Retry, f.Delay, f.Refuse)
		}
	}
	if f.Queue < 0 {
		return fmt.Errorf("inproc: Queue (%d) is negative", f.Queue)
	}
	return nil
}

// dice decide one device's faults. They are thrown per operation, never per
// Poll, so that idle polling does not change what happens next.
type dice struct {
	Faults
	source rand.PCG
}

func (d *dice) seed(endpoint int) { d.source.Seed(d.Seed, uint64(endpoint)) }

// hit reports true with the given chance.
func (d *dice) hit(chance float64) bool {
	return chance > 0 && float64(d.source.Uint64()>>11) < chance*(1<<53)
}

// delay returns for how many polls to hold something back.
func (d *dice) delay() uint64 {
	if !d.hit(d.Delay) {
		return 0
	}
	return 1 + d.source.Uint64()%maxDelay
}
