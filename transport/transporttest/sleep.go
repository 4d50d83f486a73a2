package transporttest

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/transport"
)

// doze sleeps briefly, to use up what is left of earlier wake-ups.
func (e *endpoint) doze() {
	for range 2 {
		e.dev.Sleep(time.Microsecond)
	}
}

// asleep arms e and puts a goroutine to sleep on it, as [job.sleeper] does.
func (j *job) asleep(e *endpoint) (awake task) {
	e.doze()
	e.arm()
	awake = j.sleeper(e)
	time.Sleep(settle)
	return awake
}

func testWake(j *job) {
	a, _ := j.pair()
	a.dev.Sleep(time.Millisecond) // The timeout ends a Sleep.

	awake := j.asleep(a) // Wake ends the current one.
	a.dev.Wake()
	j.drive(awake)

	a.dev.Wake() // Or the next, whatever comes between.
	a.poll()
	a.dev.Arm()
	j.drive(j.sleeper(a))

	for range 200 { // Or whichever it races with.
		awake := j.sleeper(a)
		a.dev.Wake()
		j.drive(awake)
	}
}

// A Sleep may end early, but an idle device that never sleeps burns a core.
func testIdleSleeps(j *job) {
	a, b := j.pair()
	j.drive(elapsed(settle), a, b)
	rounds := 0
	for done := elapsed(2 * settle); !done(); rounds++ {
		if !a.poll() && a.dev.Arm() {
			a.dev.Sleep(settle)
		}
	}
	assert.Less(j, rounds, 50, "rounds of Poll, Arm and Sleep in %v", 2*settle)
}

// With one message in flight, each is a chance to lose the only wake-up.
func testWakeForMessage(j *job) {
	const n = 1000
	a, b := j.pair()
	player := func(e, other *endpoint, lead int) task {
		p := e.peer(other)
		return func() bool {
			if p.sent < min(p.received+lead, n) {
				e.send(other, 8, p.sent%2 == 0)
			}
			return p.sent == n && p.received == n
		}
	}
	j.together(tasks{a: player(a, b, 1), b: player(b, a, 0)})
}

func testWakeForConnection(j *job) {
	for first := range 2 {
		es := j.startAll(2)
		a, b := es[first], es[1-first]
		j.together(tasks{a: after(a.stream(b, 1, 8)), b: b.expect(a, 1)})
	}
}

// The receiver sends nothing, so only room for a refused post wakes the sender.
func testWakeForRoom(j *job) {
	const n = 200
	a, b := j.pair()
	for _, size := range []int{a.limits.Send, min(1000, a.limits.Send)} {
		a.clog(b, size)
		queued := a.peer(b).sent - b.peer(a).received
		j.together(tasks{a: a.stream(b, n, size), b: after(b.expect(a, queued+n))})
	}
}

func testWakeForDown(j *job) {
	j.mayGoDown = true
	a, b := j.pair()
	j.together(tasks{a: a.lost(b), b: after(do(b.close))})
}

// One goroutine sleeps while another arms, posts and polls.
func testArmDuringSleep(j *job) {
	a, b := j.pair()
	a.doze()
	awake := j.sleeper(a)
	time.Sleep(settle)
	a.arm()
	j.drive(all(b.stream(a, 1, 8), awake), b)
	j.drain(a, b)

	a.clog(b, a.limits.Send)
	a.doze()
	awake = j.sleeper(a)
	time.Sleep(settle)
	j.drive(func() bool { return a.send(b, a.limits.Send, false) == transport.Retry }, a)
	if !a.dev.Arm() {
		a.dev.Wake()
	}
	j.drive(awake, b)
}

func testSleepAfterClose(j *job) {
	a, _ := j.pair()
	awake := j.asleep(a)
	a.close()
	j.drive(awake)
	for range 3 {
		j.drive(j.sleeper(a))
	}
	a.dev.Wake()
}
