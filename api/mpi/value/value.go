// Package value moves Go values that hold pointers: strings, slices, maps and
// structs of them. It encodes them, so it is far slower than package mpi, on which
// it is written.
//
// A value is one message of bytes, with that package's rules of matching and order.
package value

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

// A Codec turns values into bytes and back. It must be safe for concurrent use.
type Codec interface {
	// Marshal encodes the value that v points to, into a slice that it gives away.
	Marshal(v any) ([]byte, error)
	// Unmarshal decodes data into the zero value that v points to.
	Unmarshal(data []byte, v any) error
}

// ErrCodec reports a value that could not be encoded or decoded.
var ErrCodec = errors.New("codec failed")

var codecKey = mpi.NewKey(func(c Codec) (Codec, error) { return c, nil }, nil)

// SetCodec replaces [CBOR] as the codec of c and its later duplicates. All ranks
// that exchange values must make the same choice.
func SetCodec(c *mpi.Comm, codec Codec) error { return codecKey.Set(c, codec) }

// CodecOf returns the codec of c.
func CodecOf(c *mpi.Comm) Codec {
	if codec, _ := codecKey.Get(c); codec != nil {
		return codec
	}
	return CBOR{}
}

// The last byte of a message says what the others are. A rank that has no value
// for a collective still takes part, so that the others are not left waiting.
const (
	holdsValue = 0xf1 + iota
	holdsExcuse
)

// encode returns a message even with an error.
func encode[T any](c *mpi.Comm, op string, v *T) ([]byte, error) {
	data, err := CodecOf(c).Marshal(v)
	if err != nil {
		return append([]byte(err.Error()), holdsExcuse), fault(c, op, fmt.Errorf("encode %T: %w", *v, err))
	}
	return append(data, holdsValue), nil
}

func decode[T any](c *mpi.Comm, op string, message []byte, source int) (v T, err error) {
	switch last := len(message) - 1; {
	case last >= 0 && message[last] == holdsValue:
		if err = CodecOf(c).Unmarshal(message[:last], &v); err == nil {
			return v, nil
		}
		err = fmt.Errorf("decode %T from rank %d: %w", v, source, err)
	case last >= 0 && message[last] == holdsExcuse:
		err = fmt.Errorf("rank %d could not encode its value: %s", source, message[:last])
	default:
		err = fmt.Errorf("the message from rank %d is not an encoded value", source)
	}
	var zero T
	return zero, fault(c, op, err)
}

func fault(c *mpi.Comm, op string, err error) error {
	return fmt.Errorf("gompi: rank %d: value.%s: %w: %w", c.Rank(), op, ErrCodec, err)
}

// Send sends v to rank dest.
func Send[T any](c *mpi.Comm, v T, dest, tag int) error {
	message, err := encode(c, "Send", &v)
	if err != nil {
		return err
	}
	return mpi.Send(c, message, dest, tag)
}

// Recv receives a value from [Send]. The status counts the bytes that it took.
func Recv[T any](c *mpi.Comm, source, tag int) (v T, s mpi.Status, err error) {
	message, s, err := mpi.RecvAlloc[byte](c, source, tag)
	if err == nil && source != mpi.ProcNull {
		v, err = decode[T](c, "Recv", message, s.Source)
	}
	return v, s, err
}

// Bcast returns a copy of root's v on every rank. It is collective.
func Bcast[T any](c *mpi.Comm, v T, root int) (result T, err error) {
	var message []byte
	var bad error
	if c.Rank() == root {
		message, bad = encode(c, "Bcast", &v)
	}
	message, err = mpi.BcastAlloc(c, message, root)
	if err = errors.Join(bad, err); err != nil {
		return result, err
	}
	return decode[T](c, "Bcast", message, root)
}

// Gather returns every rank's v on root, in rank order, and nil elsewhere. It is
// collective.
func Gather[T any](c *mpi.Comm, v T, root int) ([]T, error) {
	var all mpi.Blocks[byte]
	message, bad := encode(c, "Gather", &v)
	if err := errors.Join(bad, mpi.Gatherv(c, &all, message, root)); err != nil || c.Rank() != root {
		return nil, err
	}
	return decodeAll[T](c, "Gather", &all)
}

// Allgather is [Gather] with every rank as root.
func Allgather[T any](c *mpi.Comm, v T) ([]T, error) {
	var all mpi.Blocks[byte]
	message, bad := encode(c, "Allgather", &v)
	if err := errors.Join(bad, mpi.Allgatherv(c, &all, message)); err != nil {
		return nil, err
	}
	return decodeAll[T](c, "Allgather", &all)
}

func decodeAll[T any](c *mpi.Comm, op string, all *mpi.Blocks[byte]) (values []T, err error) {
	values = make([]T, len(all.Counts))
	for rank, count := range all.Counts {
		if values[rank], err = decode[T](c, op, all.Data[all.Offsets[rank]:][:count], rank); err != nil {
			return nil, err
		}
	}
	return values, nil
}
