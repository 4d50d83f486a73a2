package progress

// Flow control. A rank lends half of its budget for unexpected messages to the
// links that could ever lead to it, in equal windows, and keeps the other half
// for links that run dry. A sender spends credit on each eager message, and gets
// it back, in batches, when a receive has taken the message. Without credit it
// makes an offer instead, so no message ever waits for credit.

// envelopeCost is the memory of an unexpected message, apart from its spill.
const envelopeCost = 320

// eagerCost is what an eager message may cost its receiver.
func eagerCost(size int) int {
	if size <= len(body{}) {
		return envelopeCost
	}
	return envelopeCost + 1<<sizeClass(size)
}

// firstWindow is the credit that each link to the peer starts with.
func (e *Engine) firstWindow(p *peer) int { return p.budget / 2 / int(p.devices) / len(e.owners) }

// spend takes credit if there is enough. If not, it asks once for a larger window.
func (l *link) spend(cost int) bool {
	if cost <= l.credit {
		l.credit -= cost
		return true
	}
	if !l.starved {
		l.starved = true
		l.post(control(verbStarved, 0, 0), nil)
	}
	return false
}

// repay counts eager messages as received, and frees their credit. It reports
// whether it is time to settle.
func (l *link) repay(scope uint64, count, cost int) bool {
	l.taken += reported(scope) * uint64(count)
	l.owed += cost
	return 4*l.owed >= l.window
}

// settle returns the credit that is owed.
func (l *link) settle() {
	l.post(control(verbCredit, uint64(l.owed), 0), nil)
	l.owed = 0
}

// widen answers a starved sender, as far as the rank's reserve allows.
func (l *link) widen() {
	e := l.dev.engine
	for {
		reserve := e.reserve.Load()
		grant := min(int64(max(l.window, 2*eagerCost(maxEager))), reserve)
		if e.reserve.CompareAndSwap(reserve, reserve-grant) {
			l.window += int(grant)
			l.owed += int(grant)
			break
		}
	}
	if l.owed > 0 {
		l.settle()
	}
}
