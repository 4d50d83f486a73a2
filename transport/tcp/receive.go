package tcp

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// lookahead bounds a read beyond the current piece while pieces are arriving:
// whatever it brings of the next one must be copied.
const lookahead = 1024

var (
	errTrespass = fmt.Errorf("denied a write by the peer: %w", transport.ErrAccess)
	errDenied   = fmt.Errorf("the peer denied a write: %w", transport.ErrAccess)
)

// pull reads from c once and reports whether anything moved.
func (d *device) pull(c *conn, h transport.Handler) bool {
	moved, err := d.read(c, h)
	if err == nil {
		return moved
	}
	if errors.Is(err, errTrespass) && c.state == connected && d.fits(c, headerSize) {
		d.transmit(c, &frame{kind: kindDenied}, nil)
	}
	d.drop(c, err, h)
	return true
}

func (d *device) read(c *conn, h transport.Handler) (moved bool, err error) {
	direct, room, err := d.destinations(c)
	if err != nil {
		return false, err
	}
	n, err := c.socket.receive(direct, room)
	if n == 0 {
		return false, err
	}
	return true, d.arrived(c, min(n, len(direct)), max(n-len(direct), 0), h)
}

// destinations returns where c's next bytes belong: the rest of a piece
// directly in its region, and what follows in room.
func (d *device) destinations(c *conn) (direct, room []byte, err error) {
	room = d.arrivals
	if c.in.len() > 0 {
		room = c.in.compact()
	}
	if c.bulk {
		room = room[:min(len(room), lookahead)]
	}
	if c.landing.size > 0 {
		direct, err = d.target(c.landing)
	}
	return direct, room, err
}

// arrived accounts for the bytes that each of c's destinations got.
func (d *device) arrived(c *conn, direct, inRoom int, h transport.Handler) error {
	c.landing.advance(direct)
	if c.in.len() > 0 {
		c.in.extend(inRoom)
		rest, err := d.parse(c, c.in.bytes(), h)
		size := frameSize(rest)
		c.in.consume(&d.stock, c.in.len()-len(rest))
		c.in.reserve(&d.stock, size, (*packetpool.Pool).GetReserved)
		return err
	}
	rest, err := d.parse(c, d.arrivals[:inRoom], h)
	if len(rest) > 0 {
		c.in.reserve(&d.stock, frameSize(rest), (*packetpool.Pool).GetReserved)
		copy(c.in.extend(len(rest)), rest)
	}
	return err
}

// frameSize returns how many bytes are known to belong to what parse has left.
func frameSize(rest []byte) int {
	if len(rest) < headerSize {
		return len(rest)
	}
	var f frame
	f.decode(rest)
	return headerSize + int(f.size)
}

// parse acts on the frames in b. It returns the start of one that needs more
// bytes, and whose size is within the limit.
func (d *device) parse(c *conn, b []byte, h transport.Handler) (rest []byte, err error) {
	for len(b) >= headerSize {
		var f frame
		f.decode(b)
		body := b[headerSize:]
		switch f.kind {
		case kindMessage:
			if f.size > uint32(d.limits.Send) {
				return nil, fmt.Errorf("the peer sent a message of %d bytes, and the limit is %d", f.size, d.limits.Send)
			}
			if int(f.size) > len(body) {
				c.bulk = false
				return b, nil
			}
			h.Received(c.peer, f.words, body[:f.size:f.size])
			b = body[f.size:]
		case kindPiece:
			if f.size > pieceSize {
				return nil, fmt.Errorf("the peer sent a piece of %d bytes, and the limit is %d", f.size, pieceSize)
			}
			c.landing, c.bulk = f.piece(), true
			mem, err := d.target(c.landing)
			if err != nil {
				return nil, err
			}
			n := copy(mem, body)
			c.landing.advance(n)
			b = body[n:]
		case kindDenied:
			return nil, errDenied
		default:
			return nil, fmt.Errorf("the peer sent a frame of unknown kind %d", f.kind)
		}
	}
	return b, nil
}
