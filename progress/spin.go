package progress

import (
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/spin"
)

// holdCore is how long a patient waiter keeps a core that ranks share: about the
// time in which a few others take their turns on another.
const holdCore = 10 * time.Microsecond

// SharesCores reports whether the processes of this host's ranks outnumber its cores.
func (e *Engine) SharesCores() bool { return e.sharesCores }

// CallsKernel reports whether a message costs system calls, within this host and between
// hosts. The first is the same on all ranks of a host, and the second on all.
func (e *Engine) CallsKernel() (near, far bool) {
	ports := e.devices[0].ports
	return ports[0].limits.DearPolls, ports[len(ports)-1].limits.DearPolls
}

// Spin waits for a word in memory from [Channel.Map] to reach least, as a call waits
// for its message: it makes progress, and gives way to others. It reports false
// when such a call would go to sleep. The caller must then wait for a message, which
// also tells it of failure and cancellation.
//
// A patient caller knows of no rank that could use its core.
func (c *Channel) Spin(word *atomic.Uint64, least uint64, patient bool) bool {
	d, e := c.dev, c.engine
	if !e.crowded {
		if glimpse(word, least) {
			return true
		}
	} else if patient {
		for start := proc.Now(); proc.Now()-start < holdCore; {
			if glimpse(word, least) {
				return true
			}
		}
	}
	// The clock starts here, since the background goroutine need not know of this wait.
	e.startTask()
	now := proc.Now()
	p := pacer{since: now, yielded: now}
	for word.Load() < least {
		switch p.after(d, pollIdle) {
		case park:
			return false
		case lookAround:
			if p.polls%lookPolls == 0 {
				d.poll(false)
				e.pollOthers(d)
			}
		}
	}
	return true
}

// lookPolls is how often a crowded Spin serves the devices. After a switch of
// processes, a poll finds nothing of its own in the caches.
const lookPolls = clockPolls / 4

// glimpse is a spin that is too short to need a clock.
func glimpse(word *atomic.Uint64, least uint64) bool {
	for range clockPolls {
		if word.Load() >= least {
			return true
		}
		spin.Pause()
	}
	return false
}
