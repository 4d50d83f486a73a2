package bootstrap

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

var be = binary.BigEndian

// pmixFirstTag is the last of the tags that the server uses for messages of its
// own. A reply repeats the tag of its request.
const pmixFirstTag = 100

// maxPMIxReply allows for a fence that returns all ranks' values.
const maxPMIxReply = 64 << 20

// pmixHello asks for native security, version 4.1 of the encoding, and a store
// that the server sends rather than shares.
func pmixHello(namespace string, rank int) []byte {
	b := be.AppendUint32([]byte("native\x00"), 8)
	b = binary.NativeEndian.AppendUint32(b, uint32(os.Geteuid()))
	b = binary.NativeEndian.AppendUint32(b, uint32(os.Getegid()))
	b = append(b, "\x00"+namespace+"\x00"...)
	b = be.AppendUint32(b, uint32(rank))
	b = append(b, "4.2.2\x00v41\x00\x01hash\x00\x00"...)
	return append(binary.NativeEndian.AppendUint64(bytes.Repeat([]byte{0xff}, 8), uint64(len(b))), b...)
}

// pmixFrame puts a header of 16 bytes before a request.
func pmixFrame(index, tag uint32, request items) []byte {
	var b []byte
	for _, field := range []uint32{index, tag, uint32(len(request)), 0} {
		b = be.AppendUint32(b, field)
	}
	return append(b, request...)
}

// readPMIx returns the next reply, and skips the server's own messages.
func readPMIx(r *bufio.Reader) ([]byte, error) {
	for {
		var header [16]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return nil, err
		}
		tag, length := be.Uint32(header[4:]), be.Uint32(header[8:])
		if length > maxPMIxReply {
			return nil, fmt.Errorf("a PMIx message has %d bytes", length)
		}
		var reply bytes.Buffer
		if _, err := io.CopyN(&reply, r, int64(length)); err != nil || tag > pmixFirstTag {
			return reply.Bytes(), err
		}
	}
}

// items is the body of a request. Each item is an array of one value, whose fields
// follow its count. Integers are varints.
type items []byte

func command(code byte) items { return items{}.item().raw(code) }

func (b items) item() items             { return b.signed(1) }
func (b items) raw(c byte) items        { return append(b, c) }
func (b items) unsigned(n uint64) items { return binary.AppendUvarint(b, n) }
func (b items) signed(n int) items      { return binary.AppendVarint(b, int64(n)) }
func (b items) text(s string) items     { return append(b.signed(len(s)+1), s+"\x00"...) }

func (b items) buffer(inner items) items {
	return append(b.item().raw(1).unsigned(uint64(len(inner))), inner...)
}

var errPMIxReply = errors.New("malformed reply from the PMIx server")

// pmixStatus returns what follows the status of a reply that reports success.
func pmixStatus(reply []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(reply, items{}.item())
	status, n := binary.Varint(rest)
	switch {
	case !ok || n <= 0:
		return nil, errPMIxReply
	case status != 0:
		return nil, fmt.Errorf("the PMIx server answered with status %d", status)
	}
	return rest[n:], nil
}

// pmixValue finds a text by its key. A reply also holds the server's own facts
// about a rank, in many types that there is no need to know.
func pmixValue(reply []byte, key string) (string, error) {
	_, rest, found := bytes.Cut(reply, items{}.text(key).unsigned(pmixString))
	if !found {
		return "", fmt.Errorf("the PMIx server has no %s", key)
	}
	length, n := binary.Varint(rest)
	if n <= 0 || length < 1 || length > int64(len(rest)-n) {
		return "", errPMIxReply
	}
	return string(rest[n:][:length-1]), nil
}
