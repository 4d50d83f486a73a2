package progress

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
)

var sharedMemoryLimits = transport.Limits{
	Inline: 32, Eager: 1 << 10, Send: maxEager, Ops: transport.Read | transport.Write, HostCopies: true,
}

// A move is one thing that a made-up peer does to a device.
type move struct {
	deed   deed
	header transport.Header
	// The payload is the first size bytes of the body, and zeros after it.
	size, x, y, key uint64
}

type deed uint64

const (
	deliver deed = iota
	deliverBurst
	finishTransfer
	refuseTransfer
	cancelRequest
	toggleFull
	deeds
)

func (m *move) fields() []*uint64 {
	return []*uint64{(*uint64)(&m.deed), &m.header.A, &m.header.B, &m.header.C, &m.size, &m.x, &m.y, &m.key}
}

func (m *move) payload() []byte {
	payload, b := make([]byte, m.size%(maxEager+2)), makeBody(m.x, m.y, transport.Key{ID: m.key})
	copy(payload, b[:])
	return payload
}

// script encodes moves as varints, so that a fuzzer soon hits ids and sizes.
func script(moves ...move) (b []byte) {
	for _, m := range moves {
		for _, field := range m.fields() {
			b = binary.AppendUvarint(b, *field)
		}
	}
	return b
}

func parseScript(b []byte) (moves []move) {
	for r := bytes.NewReader(b); r.Len() > 0 && len(moves) < 64; {
		var m move
		for _, field := range m.fields() {
			*field, _ = binary.ReadUvarint(r) // Any value will do.
		}
		moves = append(moves, m)
	}
	return moves
}

func eagerMove(a deed, tag int, size uint64) move {
	return move{deed: a, header: envelope(verbEager, 0, tag, 1, 0), size: size}
}

func offerMove(tag int, id, size, key uint64) move {
	return move{header: envelope(verbOffer, 0, tag, 1, 0), size: uint64(len(body{})), x: id, y: size, key: key}
}

func acceptMove(id, offset, end, key uint64) move {
	return move{header: control(verbAccept, id, 0), size: uint64(len(body{})), x: offset, y: end, key: key}
}

func controlMove(v verb, a, b, size uint64) move { return move{header: control(v, a, b), size: size} }

// A victim is a rank with operations of every kind pending. Its sends have the
// transfers 0 to 2.
type victim struct {
	*Channel
	port     *sink
	requests []Request
	// arena holds all buffers, with gaps between them. open lists the receives'.
	arena []byte
	open  [][]byte
}

const (
	large = 8 << 10
	paint = 0xa5
)

func newVictim(t *testing.T, limits transport.Limits) *victim {
	v := &victim{arena: bytes.Repeat([]byte{paint}, 5*large)}
	v.Channel, v.port = newSinkJob(t, limits)
	rest := v.arena
	buffer := func(size int) []byte { // Its capacity is not clipped, so that an overrun shows.
		const gap = 64
		buf := rest[gap:][:size]
		rest = rest[gap+size:]
		return buf
	}
	for _, size := range []int{large, 100, 0} {
		v.requests = append(v.requests, v.Isend(buffer(size), raw, 1, 0, Synchronous))
	}
	words := &Type{Name: "uint64", Size: 8, Signature: 1}
	for _, r := range []struct {
		t         *Type
		tag, size int
	}{{raw, 0, 8}, {raw, 0, 8}, {raw, 0, 0}, {raw, 1, large}, {raw, 1, large}, {words, 2, 16}, {raw, 3, 100}} {
		buf := buffer(r.size)
		v.open, v.requests = append(v.open, buf), append(v.requests, v.Irecv(buf, r.t, 1, r.tag))
	}
	buf := buffer(40)
	v.open, v.requests = append(v.open, buf), append(v.requests, everyone(v.engine, 1).Irecv(buf, raw, Any, Any))
	return v
}

func (v *victim) suffer(m move) {
	d, a := v.dev, m.deed%deeds
	if a == cancelRequest {
		v.requests[m.x%uint64(len(v.requests))].Cancel()
		return
	}
	d.locked(func() {
		switch {
		case d.stopped != nil:
		case a == deliver:
			d.Received(1, m.header, m.payload())
		case a == deliverBurst:
			d.ReceivedBurst(1, slices.Repeat([]transport.Message{{Header: m.header, Payload: m.payload()}}, 4))
		case a == toggleFull:
			v.port.full = !v.port.full
		case len(v.port.posted) > 0:
			token := v.port.posted[0]
			v.port.posted = v.port.posted[1:]
			d.Finished(token, map[deed]error{refuseTransfer: transport.ErrRefused}[a])
		}
		d.step()
	})
}

// checkEnd waits for the requests of a job that has failed.
func (v *victim) checkEnd(t *testing.T) {
	for i, r := range v.requests {
		s, _ := r.Wait()
		if i -= len(v.requests) - len(v.open); i >= 0 {
			require.LessOrEqual(t, s.Count, len(v.open[i]))
		}
	}
	require.ErrorIs(t, v.engine.Close(), ErrFailed)
	require.Zero(t, v.dev.transfers.moving)
	require.Len(t, v.dev.transfers.free, len(v.dev.transfers.all))
	for _, buf := range v.open {
		copy(buf, bytes.Repeat([]byte{paint}, len(buf)))
	}
	require.Equal(t, len(v.arena), bytes.Count(v.arena, []byte{paint}), "written outside the receive buffers")
}

// malformed holds scripts whose last message no correct peer sends.
var malformed = map[string][]move{
	"unknown verb":            {controlMove(200, 0, 0, 0)},
	"negative tag":            {eagerMove(deliver, Any, 8)},
	"negative tag in a burst": {eagerMove(deliverBurst, Any, 8)},
	"oversized eager":         {eagerMove(deliver, 1, maxEager+1)},
	"short offer":             {{header: envelope(verbOffer, 0, 1, 1, 0), size: 8}},
	"negative offer":          {offerMove(1, 0, 1<<63, 0)},
	"short accept":            {controlMove(verbAccept, 0, 0, 8)},
	"accept of nothing":       {acceptMove(9, 0, 1, 0)},
	"accept past the end":     {acceptMove(1, 50, 101, 0)},
	"accept backwards":        {acceptMove(1, 60, 50, 0)},
	"accept twice":            {acceptMove(0, 0, large, 1), acceptMove(0, 0, large, 1)},
	"accept of a receive":     {offerMove(3, 0, 100, 0), acceptMove(3, 0, 100, 0)},
	"data for a send":         {controlMove(verbData, 1, 0, 8)},
	"data past the end":       {offerMove(3, 0, 100, 0), controlMove(verbData, 3, 93, 8)},
	"data that wraps":         {offerMove(3, 0, 100, 0), controlMove(verbData, 3, 1<<64-4, 8)},
	"data after the last":     {offerMove(3, 0, 100, 0), controlMove(verbData, 3, 0, 100), controlMove(verbData, 3, 0, 1)},
	"moved too much":          {controlMove(verbMoved, 1, 101, 0)},
	"moved what is posted":    {acceptMove(0, 0, large, 1), controlMove(verbMoved, 0, large, 0)},
	"withdrawn unasked":       {controlMove(verbWithdrawn, 0, 0, 0)},
}

func TestMalformedMessageFailsTheJob(t *testing.T) {
	for name, moves := range malformed {
		t.Run(name, func(t *testing.T) {
			v := newVictim(t, sharedMemoryLimits)
			for _, m := range moves {
				v.suffer(m)
			}
			var blamed *PeerError
			require.ErrorAs(t, v.engine.Abort(1, "nobody noticed"), &blamed)
			require.Equal(t, 1, blamed.Peer, blamed)
			v.checkEnd(t)
		})
	}
}

func TestMalformedOfferIsNoMessage(t *testing.T) {
	c, _ := newSinkJob(t, sharedMemoryLimits)
	r := c.Irecv(make([]byte, 8), raw, 1, 0)
	c.dev.locked(func() { c.dev.Received(1, envelope(verbOffer, 0, 0, 1, 0), nil) })
	_, err := r.Wait()
	require.ErrorIs(t, err, ErrFailed)
}

func TestReceiveTakesNothingThatFollowsADroppedMessage(t *testing.T) {
	c, _ := newSinkJob(t, sharedMemoryLimits)
	d, r := c.dev, c.Irecv(make([]byte, 100), raw, 1, 0)
	d.locked(func() { // The lock holds off the sweep.
		d.Received(1, envelope(verbEager, 0, 1, 1, 0), nil)
		c.engine.Revoke(ErrArgument, Any, c)
		d.Received(1, envelope(verbEager, 0, 0, 1, 0), make([]byte, 8))
		d.Received(1, envelope(verbEager, 0, 0, 1, 0), make([]byte, 100))
	})
	_, err := r.Wait()
	require.ErrorIs(t, err, ErrRevoked)
}

// FuzzReceived lets a peer say anything. The rank must not panic, must write only
// to its receive buffers, and must complete every request when the job fails.
func FuzzReceived(f *testing.F) {
	finish, refuse := move{deed: finishTransfer}, move{deed: refuseTransfer}
	seeds := slices.AppendSeq([][]move{
		{eagerMove(deliverBurst, 0, 8), eagerMove(deliver, 2, 12), eagerMove(deliver, 3, 101), eagerMove(deliver, 9, 500)},
		{offerMove(1, 0, large, 1), offerMove(1, 1, large/2, 1), finish, controlMove(verbMoved, 3, large/2, 0), refuse},
		{acceptMove(0, large/2, large, 1), refuse, controlMove(verbMoved, 0, large/2, 0), controlMove(verbMoved, 2, 0, 0)},
		{{deed: toggleFull}, acceptMove(1, 0, 100, 0), {deed: cancelRequest}, controlMove(verbWithdrawn, 0, 0, 0)},
		{offerMove(9, 5, 10, 0), controlMove(verbWithdraw, 5, 0, 0), {header: envelope(verbEager, 2, 7, 1, 0), size: 40}},
		{controlMove(verbStarved, 0, 0, 0), controlMove(verbCredit, 1<<63, 0, 0), controlMove(verbBye, 9, 1, 0)},
	}, maps.Values(malformed))
	for _, moves := range seeds {
		f.Add(true, script(moves...))
		f.Add(false, script(moves...))
	}
	f.Fuzz(func(t *testing.T, hostCopies bool, b []byte) {
		limits := sharedMemoryLimits
		limits.HostCopies = hostCopies
		v := newVictim(t, limits)
		for _, m := range parseScript(b) {
			v.suffer(m)
		}
		require.ErrorIs(t, v.engine.Abort(1, "the script is over"), ErrFailed)
		v.checkEnd(t)
	})
}

// A receive takes its message from the table before it has the device. Meanwhile a
// revocation can drop an earlier message, and the sender can ask for this one back.
func TestOfferThatAFailedReceiveHeldGoesBack(t *testing.T) {
	engines := newJob(t, 2, WithDevices(1))
	sender, c := everyone(engines[0], 0), everyone(engines[1], 0)
	send := sender.Isend(make([]byte, 100), raw, 1, 0, Synchronous)
	_, err := c.Probe(raw, 0, 0)
	require.NoError(t, err)
	o := c.dev.newOp()
	r := Request{o, c.prepare(o, kindReceive, make([]byte, 100), raw, 0, 0)}
	m := c.table.Post(o.entry.Key, &o.entry)

	c.engine.Revoke(errors.New("enough"), Any, c)
	for recalled := false; !recalled; runtime.Gosched() {
		c.dev.locked(func() { recalled, m.Value.link.dropped = m.Value.recalled, c.troubleBit })
	}
	c.posted(r, m, 0, 0)
	for _, request := range []Request{r, send} {
		_, err = request.Wait()
		require.ErrorIs(t, err, ErrRevoked)
	}
}

func TestExpiredReceiveKeepsTheOrderAfterAnotherScopesRevocation(t *testing.T) {
	c := everyone(newJob(t, 1, WithDevices(1))[0], 0)
	for i := range byte(2) {
		require.NoError(t, c.Send([]byte{i}, raw, 0, 0, Standard))
	}
	ctx, cancel := context.WithCancel(t.Context())
	view, got, o := c.WithContext(ctx), []byte{9}, c.dev.newOp()
	r := Request{o, view.prepare(o, kindReceive, got, raw, 0, 0)}
	m := c.table.Post(o.entry.Key, &o.entry)
	cancel()
	c.dev.locked(func() { m.Value.link.dropped = ^c.troubleBit })
	view.posted(r, m, 0, 0)
	_, err := r.Wait()
	require.NoError(t, err, "it was matched in time")
	require.Equal(t, []byte{0}, got)
}
