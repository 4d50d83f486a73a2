package bootstrap

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is one message on a control connection. On the wire it is the kind
// (1 byte), the sender, the rank, the code and the data's length (4 bytes each,
// little endian), then the data. Package auth checks the format's version.
type frame struct {
	kind kind
	from int // Toward the hub: the sender, as its server has established it.
	rank int
	code int
	data []byte
}

const headerSize = 17

type kind uint8

const (
	kindRefusal kind = iota + 1 // To a rank, first and last: the reason.
	kindWelcome                 // To a rank, first: its place, as numbers.
	kindCard                    // From a rank, its own; to a rank, everybody's in order.
	kindNotice                  // Either way.
	kindFailure                 // Either way.
	kindReport                  // From a rank: a report, or a piece of one.
	kindLeave                   // From a rank, last; echoed to acknowledge it.

	// A relay passes on its ranks' frames, and adds these. Its own last frame is
	// a kindLeave from the Launcher.
	kindJoin // A rank has joined.
	kindDrop // Its connection has ended without a kindLeave.
	kindExit // Its process has ended.
)

var le = binary.LittleEndian

func (f frame) appendTo(b []byte) []byte {
	b = append(b, byte(f.kind))
	b = appendNumbers(b, f.from, f.rank, f.code, len(f.data))
	return append(b, f.data...)
}

// readFrame reads a frame of a job of the given size, and checks its kind, ranks
// and length.
func readFrame(r io.Reader, size int) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{kind: kind(header[0])}
	var length int
	parseNumbers(header[1:], &f.from, &f.rank, &f.code, &length)
	if f.kind < kindRefusal || f.kind > kindExit || min(f.from, f.rank) < Launcher || max(f.from, f.rank) >= size ||
		length < 0 || length > MaxPayload {
		return frame{}, fmt.Errorf("malformed control frame: kind %d, rank %d, %d bytes", f.kind, f.rank, length)
	}
	f.data = make([]byte, length)
	_, err := io.ReadFull(r, f.data)
	return f, err
}

func (f frame) unexpected() error { return fmt.Errorf("unexpected control frame of kind %d", f.kind) }

func (f frame) failure() Failure { return Failure{Rank: f.rank, Code: f.code, Cause: string(f.data)} }

func failureFrame(k kind, from int, f Failure) frame {
	return frame{kind: k, from: from, rank: f.Rank, code: f.Code, data: []byte(f.Cause[:min(len(f.Cause), MaxPayload)])}
}

func eventFrame(e Event) frame {
	if e.Failure != nil {
		return failureFrame(kindFailure, Launcher, *e.Failure)
	}
	return frame{kind: kindNotice, rank: e.From, data: e.Notice}
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = le.AppendUint32(b, uint32(n))
	}
	return b
}

// parseNumbers undoes appendNumbers, and reports whether b was long enough.
func parseNumbers(b []byte, numbers ...*int) bool {
	if len(b) < 4*len(numbers) {
		return false
	}
	for i, n := range numbers {
		*n = int(int32(le.Uint32(b[4*i:])))
	}
	return true
}
