//go:build linux

package verbs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// Both sides of a stream send the same records, each led by one of these bytes.
const (
	recordHello    = 'H' // A hello follows.
	recordReady    = 'R' // The queue pair is connected, and its buffers are posted.
	recordFarewell = 'F' // The reason follows, up to the stream's end. It can come at any time.
)

const (
	maxFarewell = 1024
	// maxReads bounds the reads and atomic operations under way on a connection.
	maxReads = 16
	// A new connection waits so long for transfers to give back locked memory.
	admitTries, admitPause = 50, 100 * time.Millisecond
)

var errPeerLeft = errors.New("the peer closed the connection")

// A hello describes a queue pair and its port to the peer.
type hello struct {
	QP, PSN            uint32
	Payload            uint32
	GID                [16]byte
	LID                uint16
	MTU                provider.MTU
	ReadsIn            uint8
	Ethernet, NeedsGID bool
}

// accompany connects to peer over stream, and then watches the stream for the
// peer's end. It runs on a goroutine of the mesh, since adapters can take long.
func (d *device) accompany(peer int, stream net.Conn, err error) {
	if err == nil {
		err = d.handshake(peer, stream)
	}
	if err == nil {
		d.later(func() {
			c := d.conn(peer)
			c.open = c.err == nil
			c.credits += minWindow
		})
		err = expect(stream, recordFarewell)
	}
	if stream != nil && !errors.Is(err, errPeerLeft) {
		farewell(stream, d.describe(err))
	}
	d.later(func() { d.fail(d.conn(peer), err) })
}

func (d *device) handshake(peer int, stream net.Conn) error {
	qp, err := d.queues.NewQP(uint32(peer), d.plan.depth, d.inline)
	if err != nil {
		return d.memory.explain(err)
	}
	if err := d.connect(qp, stream); err != nil {
		return errors.Join(err, qp.Close())
	}
	d.later(func() {
		c := d.conn(peer)
		c.qp, c.number, c.stream = qp, qp.Number(), stream
	})
	if err := d.awaitAdmission(peer); err != nil {
		return err
	}
	// If a write fails, the next read says why.
	_, _ = stream.Write([]byte{recordReady})
	return expect(stream, recordReady)
}

// connect exchanges hellos and connects qp accordingly.
func (d *device) connect(qp provider.QP, stream net.Conn) error {
	mine := hello{
		QP: qp.Number(), PSN: rand.Uint32N(1 << 24), Payload: uint32(d.limits.Send),
		GID: d.port.gid.Addr.As16(), LID: d.attributes.LID, MTU: d.attributes.MTU,
		ReadsIn:  uint8(min(d.attributes.MaxReadsIn, maxReads)),
		Ethernet: d.port.Ethernet, NeedsGID: d.attributes.NeedsGID,
	}
	record, err := binary.Append([]byte{recordHello}, binary.BigEndian, mine)
	if err != nil {
		return err
	}
	_, _ = stream.Write(record)
	if err := expect(stream, recordHello); err != nil {
		return err
	}
	var theirs hello
	if err := binary.Read(stream, binary.BigEndian, &theirs); err != nil {
		return fmt.Errorf("%w: %w", errPeerLeft, err)
	}
	c, err := d.agree(mine, theirs)
	if err != nil {
		return err
	}
	if err := provider.Connect(qp, c); err != nil {
		return fmt.Errorf("reach %s: %w", netip.AddrFrom16(theirs.GID).Unmap(), err)
	}
	return nil
}

// agree derives a connection from two hellos. The peer derives its mirror image.
func (d *device) agree(mine, theirs hello) (provider.Connection, error) {
	switch {
	case mine.Ethernet != theirs.Ethernet:
		return provider.Connection{}, errors.New("one side's port is InfiniBand and the other's is RoCE; set GOMPI_VERBS_DEVICE to ports of one fabric")
	case mine.Payload != theirs.Payload:
		return provider.Connection{}, fmt.Errorf("the peer's buffers hold %d bytes, and this side's %d", theirs.Payload, mine.Payload)
	}
	sameSubnet := bytes.Equal(mine.GID[:8], theirs.GID[:8])
	return provider.Connection{
		Route: provider.Route{
			Port: d.port.Number, LID: theirs.LID, GID: theirs.GID, GIDIndex: d.port.gid.Index,
			Global: mine.Ethernet || mine.NeedsGID || theirs.NeedsGID || !sameSubnet,
		},
		MTU:      min(mine.MTU, theirs.MTU),
		RemoteQP: theirs.QP, SendPSN: mine.PSN, ReceivePSN: theirs.PSN,
		ReadsOut: uint8(min(d.attributes.MaxReadsOut, int(theirs.ReadsIn))), ReadsIn: mine.ReadsIn,
		Access: accessFlags(d.limits.Ops) &^ provider.LocalWrite,
	}, nil
}

// awaitAdmission has Poll admit the connection to peer.
func (d *device) awaitAdmission(peer int) (err error) {
	verdict := make(chan error, 1)
	for range admitTries {
		d.later(func() { verdict <- d.admit(d.conn(peer)) })
		select {
		case err = <-verdict:
		case <-d.closing:
			return errPeerLeft
		}
		if !errors.Is(err, unix.ENOMEM) {
			break
		}
		time.Sleep(admitPause)
	}
	return err
}

// admit gives c its share of the device's queues.
func (d *device) admit(c *conn) error {
	if err := cmp.Or(c.err, d.broken); err != nil {
		return err
	}
	if d.admitted == d.plan.conns {
		return fmt.Errorf("the adapter's queues cannot serve more than %d peers", d.plan.conns)
	}
	if err := d.buffers.provide(d.buffers.toReceive(connBuffers)); err != nil {
		return err
	}
	d.admitted++
	d.extendReceives(connBuffers)
	c.requests, c.window = make([]request, d.plan.depth), minWindow
	return nil
}

// expect reads the lead of the next record. A farewell is always an error.
func expect(stream io.Reader, want byte) error {
	var lead [1]byte
	_, err := io.ReadFull(stream, lead[:])
	switch {
	case errors.Is(err, io.EOF):
		return errPeerLeft
	case err != nil:
		return fmt.Errorf("%w: %w", errPeerLeft, err)
	case lead[0] == recordFarewell:
		reason, _ := io.ReadAll(io.LimitReader(stream, maxFarewell))
		return fmt.Errorf("%w, saying %q", errPeerLeft, reason)
	case lead[0] != want:
		return fmt.Errorf("the peer sent record %q out of turn", lead[0])
	}
	return nil
}

// farewell tells the peer, if it can, why its stream ends. It does not block:
// all that a stream ever carries fits in the socket's buffer.
func farewell(stream net.Conn, reason error) {
	_, _ = fmt.Fprintf(stream, "%c%.*s", recordFarewell, maxFarewell, reason)
	stream.Close()
}
