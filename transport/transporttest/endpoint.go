package transporttest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/transport"
)

// Test data is cut from one pattern, in which these two bytes never occur.
const (
	blank  = 0xee // Fills memory that is yet to be written, or must not be.
	poison = 0xdd // Fills memory that must no longer be read.
)

// pattern returns size bytes, which differ from those of nearby variants.
func pattern(variant, size int) []byte { return patternBytes()[variant%1021:][:size] }

var patternBytes = sync.OnceValue(func() []byte {
	period := make([]byte, 65521) // A prime, so that misplaced pieces show.
	random := rand.New(rand.NewPCG(1, 2))
	for i := range period {
		period[i] = byte(random.IntN(poison))
	}
	return bytes.Repeat(period, 128)
})

func fill(buf []byte, b byte) {
	for n := copy(buf, []byte{b}); n < len(buf); {
		n += copy(buf[n:], buf[:n])
	}
}

func filled(buf []byte, b byte) bool { return bytes.Count(buf, []byte{b}) == len(buf) }

// maxEndpoints bounds the size of a job.
const maxEndpoints = 9

// An endpoint is a device with its handler. It numbers what it sends and checks
// each event against the contract, so that every case tests order, contents and
// exactly-once delivery. One goroutine uses it at a time.
type endpoint struct {
	job    *job
	dev    transport.Device
	config transport.Config
	limits transport.Limits
	self   int

	peers     [maxEndpoints]peer
	transfers []*outcome // By token.
	scratch   []byte
	events    int
	polling   bool
	closed    bool

	onMessage func(from *endpoint) // Runs inside the handler, if set.
}

// A peer is what an endpoint knows of another.
type peer struct {
	sent, received int
	transfers      int // Posted and not finished.
	down           bool
}

func newEndpoint(j *job, dev transport.Device, c transport.Config) *endpoint {
	limits := dev.Limits()
	return &endpoint{job: j, dev: dev, config: c, limits: limits, self: len(j.endpoints), scratch: make([]byte, limits.Send)}
}

func (e *endpoint) peer(other *endpoint) *peer { return &e.peers[other.self] }

func (e *endpoint) start() {
	var addresses [][]byte
	for _, other := range e.job.endpoints {
		addresses = append(addresses, slices.Clone(other.dev.Address()))
	}
	e.dev.Start(e.self, transport.PeerList(addresses))
}

func (e *endpoint) close() {
	if !e.closed {
		e.closed = true
		assert.Equal(e.job, e.limits, e.dev.Limits(), "Limits changed")
		assert.NoError(e.job, e.dev.Close())
	}
}

// poll reports whether anything moved.
func (e *endpoint) poll() bool {
	before := e.events
	e.polling = true
	moved := e.dev.Poll(e)
	e.polling = false
	if e.events > before && !moved {
		e.job.Errorf("endpoint %d: Poll passed events on, yet reports that nothing moved", e.self)
	}
	return moved
}

// await polls, and sleeps whenever the device allows, until t is complete.
func (e *endpoint) await(t task) {
	for e.job.check(); !t(); e.job.check() {
		if !e.poll() && e.dev.Arm() {
			e.dev.Sleep(0)
		}
	}
}

// arm polls until the device is ready to sleep.
func (e *endpoint) arm() { e.job.drive(e.dev.Arm, e) }

// header describes a message, using all its bits.
func header(from, to, seq, size int) transport.Header {
	a := uint64(seq)<<32 | uint64(size)
	return transport.Header{A: a, B: ^a, C: (a + uint64(from)<<8 + uint64(to) + 1) * 0x9e3779b97f4a7c15}
}

// send posts the next message once.
func (e *endpoint) send(to *endpoint, size int, more bool) transport.Status {
	p, payload := e.peer(to), e.scratch[:size]
	copy(payload, pattern(p.sent, size))
	status := e.dev.Send(to.self, header(e.self, to.self, p.sent, size), payload, more)
	clear(payload) // Send has copied it.
	switch {
	case status == transport.Retry:
	case p.down:
		e.job.Errorf("endpoint %d: Send to %d, which is down, does not answer Retry", e.self, to.self)
	case status == transport.Done, status == transport.Held && more:
		p.sent++
	default:
		e.job.Errorf("endpoint %d: Send with more=%t answers %d", e.self, more, status)
	}
	return status
}

// stream sends n messages, with the given sizes in rotation. Two of every three
// allow the back end to hold them.
func (e *endpoint) stream(to *endpoint, n int, sizes ...int) task {
	sent := 0
	return func() bool {
		for sent < n && e.send(to, sizes[sent%len(sizes)], sent%3 != 0) != transport.Retry {
			sent++
		}
		return sent == n
	}
}

// expect is complete after n more messages from a peer.
func (e *endpoint) expect(from *endpoint, n int) task {
	p := e.peer(from)
	want := p.received + n
	return func() bool { return p.received >= want }
}

// lost is complete once other has been reported down.
func (e *endpoint) lost(other *endpoint) task {
	return func() bool { return e.peer(other).down }
}

// event counts an event about a peer, and reports whether it is admissible.
func (e *endpoint) event(name string, peer int) bool {
	e.events++
	switch {
	case e.job.stopped():
	case !e.polling:
		e.job.Errorf("endpoint %d: %s outside Poll", e.self, name)
	case peer < 0 || peer >= len(e.job.endpoints) || peer == e.self:
		e.job.Errorf("endpoint %d: %s names peer %d", e.self, name, peer)
	case e.peers[peer].down:
		e.job.Errorf("endpoint %d: %s after peer %d was reported down", e.self, name, peer)
	default:
		return true
	}
	return false
}

func (e *endpoint) ReceivedBurst(from int, burst []transport.Message) {
	for _, m := range burst {
		e.Received(from, m.Header, m.Payload)
	}
}

func (e *endpoint) Received(from int, h transport.Header, payload []byte) {
	if !e.event("Received", from) {
		return
	}
	seq := e.peers[from].received
	e.peers[from].received++
	if e.onMessage != nil {
		e.onMessage(e.job.endpoints[from]) // First, since it must not disturb the payload.
	}
	if want := header(from, e.self, seq, len(payload)); h != want {
		e.job.Errorf("endpoint %d: message %d from %d, of %d bytes, has header %x, want %x", e.self, seq, from, len(payload), h, want)
	} else if !bytes.Equal(payload, pattern(seq, len(payload))) {
		e.job.Errorf("endpoint %d: message %d from %d, of %d bytes, is corrupt", e.self, seq, from, len(payload))
	}
}

func (e *endpoint) Finished(token uint64, err error) {
	i := ^token // See post.
	if i >= uint64(len(e.transfers)) || e.transfers[i].finished {
		e.job.Errorf("endpoint %d: Finished with token %#x, which is not pending", e.self, token)
		return
	}
	if o := e.transfers[i]; e.event("Finished", o.peer) {
		o.finished, o.err = true, err
		e.peers[o.peer].transfers--
	}
}

func (e *endpoint) Down(peer int, err error) {
	if !e.event("Down", peer) {
		return
	}
	e.peers[peer].down = true
	assert.Error(e.job, err, "Down gives no cause")
	assert.True(e.job, e.job.mayGoDown, "endpoint %d: peer %d is down: %v", e.self, peer, err)
	assert.Zero(e.job, e.peers[peer].transfers, "Down comes before the peer's transfers have finished")
}

// An outcome is how a transfer ended, if it has.
type outcome struct {
	peer     int
	finished bool
	err      error
}

// post posts t once, and returns nil for Retry.
func (e *endpoint) post(t transport.Transfer) *outcome {
	t.Token = ^uint64(len(e.transfers)) // All 64 bits must come back.
	status := e.dev.Post(t)
	if status == transport.Retry {
		return nil
	}
	assert.Equal(e.job, transport.Done, status, "Post's answer")
	assert.False(e.job, e.peers[t.Peer].down, "Post to a peer that is down does not answer Retry")
	o := &outcome{peer: t.Peer}
	e.transfers = append(e.transfers, o)
	e.peers[t.Peer].transfers++
	return o
}
