package progress

// Flow control. A rank lends half of its budget for unexpected messages to the
// links that could ever lead to it, in equal windows, and keeps the other half
// for links that run dry. A sender spends credit on each eager message, and gets
// it back, in batches, when a receive has taken the message. Without credit it
// makes an offer instead, so no message ever waits for credit.

// envelopeCost bounds the memory of an unexpected message, apart from its spill.
const envelopeCost = 320

// eagerCost is what an eager message may cost its receiver.
func eagerCost(size int) int {
	if size <= len(body{}) {
		return envelopeCost
	}
	return envelopeCost + 1<<sizeClass(size)
}

// firstWindow is the credit that a link to the rank starts with, unless it is late.
func (e *Engine) firstWindow(rank int) int {
	return e.networks[0].card(rank).budget / 2 / int(e.peers[rank].devices) / e.endpoints
}

// fund gives a new link its first credit. A link is late if one of its devices
// was opened at run time. No window was set aside for it, so each side's first
// message grants one from its reserve, and the others wait for the peer's grant.
func (l *link) fund() {
	e := l.dev.engine
	if !e.isLate(l.endpoint) && !e.isLate(l.dev.endpoint) {
		l.credit, l.window = e.firstWindow(l.rank), e.firstWindow(e.rank)
		return
	}
	// Each gets less than the last, so that thousands take only a part of the reserve.
	share := e.settings.UnexpectedBudget / 32 / (16 + int(e.late.links.Add(1)))
	if l.window = e.lend(min(share, leastGrant)); l.loop {
		l.credit = l.window
		return
	}
	l.post(control(verbCredit, uint64(l.window), 0), nil)
	l.unfunded, l.direct = true, false
}

// credited takes credit from the peer. If it is a late link's first, the eager
// messages that waited for it spend it, or else become offers.
func (l *link) credited(amount int) {
	l.credit, l.starved = l.credit+amount, false
	if !l.unfunded {
		return
	}
	l.unfunded, l.direct = false, l.messages.head == nil && !l.down
	for p := l.messages.head; p != nil; p = p.next {
		if verbOf(p.header) == verbEager && !l.spend(eagerCost(len(p.payload))) {
			p.header.C += uint64(verbOffer - verbEager)
			p.payload = l.newOffer(p.send)
		}
	}
}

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
	grant := l.dev.engine.lend(max(l.window, leastGrant))
	l.window += grant
	l.owed += grant
	if l.owed > 0 {
		l.settle()
	}
}

// leastGrant is what a link asks of the reserve: two of the largest messages.
const leastGrant = 2 * (envelopeCost + maxEager)

// lend takes as much of an amount from the reserve as there is.
func (e *Engine) lend(amount int) int {
	for {
		reserve := e.reserve.Load()
		if grant := min(int64(amount), reserve); e.reserve.CompareAndSwap(reserve, reserve-grant) {
			return int(grant)
		}
	}
}
