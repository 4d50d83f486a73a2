// Package wire puts typed values into active messages.
//
// Flat values need no codec: those with no pointers, strings, slices of elements
// with no pointers, and structs and short arrays of all these. Their large slices
// travel as parts, which are not copied. Any other value is its codec's bytes.
//
// Every piece of a message starts at a multiple of 8 bytes, so what is taken from
// one can point into it. No pointer is taken from the wire, and no length unchecked.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"github.com/gompi/gompi/api/mpi/value"
	"github.com/gompi/gompi/progress"
)

// Large is the size, in bytes, from which a slice travels as a part.
const Large = 16 << 10

const word = 8

// ErrMalformed reports a message that no [Format.Append] of that type has made.
var ErrMalformed = errors.New("malformed message")

// A Message is the payload of an active message. Data is aligned to 8 bytes, and
// whole words long.
type Message struct {
	Data  []byte
	Parts [][]byte
}

// A Format is how values of type T travel.
type Format[T any] struct {
	// Signature is equal for types that can be taken for each other.
	Signature uint64
	// plain is set if T holds no pointer. Otherwise fields is nil unless it is flat.
	plain  bool
	fields []field
}

// For returns the format of T. It is slow; keep the result.
func For[T any]() *Format[T] {
	t := reflect.TypeFor[T]()
	f := &Format[T]{fields: flatten(t)}
	f.plain = len(f.fields) == 1 && f.fields[0].kind == plainField && f.fields[0].size == int(t.Size())
	f.Signature = signature(t, f.fields)
	return f
}

// Plain reports whether T holds no pointers.
func (f *Format[T]) Plain() bool { return f.plain }

// Append adds v to m. The parts that it adds may be v's own memory. Errors match
// [value.ErrCodec].
func (f *Format[T]) Append(m *Message, v T, codec value.Codec) error {
	switch {
	case f.plain:
		m.Data = appendPadded(m.Data, memoryOf(&v))
	case f.fields != nil:
		appendFields(m, &v, f.fields)
	default:
		encoded, err := codec.Marshal(new(v))
		if err != nil {
			return fmt.Errorf("%w: encode %v: %w", value.ErrCodec, reflect.TypeFor[T](), err)
		}
		m.appendRun(encoded, len(encoded))
	}
	return nil
}

// Take removes the first value from m. The value may point into m's memory.
func (f *Format[T]) Take(m *Message, codec value.Codec) (v T, err error) {
	switch {
	case f.plain:
		err = m.takeInto(memoryOf(&v))
	case f.fields != nil:
		err = takeFields(m, &v, f.fields)
	default:
		return decode[T](m, codec)
	}
	return v, err
}

func decode[T any](m *Message, codec value.Codec) (v T, err error) {
	encoded, _, err := m.takeRun(1)
	if err != nil {
		return v, err
	}
	if err := codec.Unmarshal(encoded, &v); err != nil {
		return *new(T), fmt.Errorf("%w: decode %v: %w", value.ErrCodec, reflect.TypeFor[T](), err)
	}
	return v, nil
}

func padded(size int) int { return (size + word - 1) &^ (word - 1) }

func appendPadded(data, b []byte) []byte {
	if data = append(data, b...); len(b)%word != 0 {
		data = append(data, make([]byte, padded(len(b))-len(b))...)
	}
	return data
}

// take removes size bytes and their padding.
func (m *Message) take(size int) ([]byte, error) {
	if padded(size) > len(m.Data) {
		return nil, ErrMalformed
	}
	b := m.Data[:size:size]
	m.Data = m.Data[padded(size):]
	return b, nil
}

func (m *Message) takeInto(dst []byte) error {
	b, err := m.take(len(dst))
	copy(dst, b)
	return err
}

// A run of elements starts with a word that holds their number and these bits.
const (
	isNil = 1 << iota
	isPart
	countShift = iota
)

// appendRun adds the memory of count elements.
func (m *Message) appendRun(b []byte, count int) {
	head := uint64(count) << countShift
	switch {
	case b == nil:
		head = isNil
	case len(b) >= Large && len(m.Parts) < progress.MaxParts:
		head, m.Parts, b = head|isPart, append(m.Parts, b), nil
	}
	m.Data = appendPadded(binary.LittleEndian.AppendUint64(m.Data, head), b)
}

// takeRun removes a run of elements of the given size, and returns their memory
// and their number.
func (m *Message) takeRun(size int) (b []byte, count int, err error) {
	if b, err = m.take(word); err != nil {
		return nil, 0, err
	}
	head := binary.LittleEndian.Uint64(b)
	count = int(head >> countShift)
	switch {
	case head == isNil:
		return nil, 0, nil
	case head&isPart == 0 && (size == 0 || count <= len(m.Data)/size):
		b, err = m.take(count * size)
		return b, count, err
	case head&isPart != 0 && size > 0 && len(m.Parts) > 0 && len(m.Parts[0])/size == count:
		b, m.Parts = m.Parts[0], m.Parts[1:]
		return b, count, nil
	}
	return nil, 0, ErrMalformed
}
