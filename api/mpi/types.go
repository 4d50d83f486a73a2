package mpi

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/progress"
)

// An elementType is what the package knows about a Go type.
type elementType struct {
	// pointer is a nil pointer to the type, by which a type assertion knows it.
	pointer any
	// err is why the type cannot travel, if it cannot.
	err error
	progress.Type
}

// elementTypes memoises elementTypeOf, by reflect.Type.
var elementTypes sync.Map

func typeOf[T any]() *elementType { return elementTypeOf(reflect.TypeFor[T]()) }

func elementTypeOf(t reflect.Type) *elementType {
	if known, ok := elementTypes.Load(t); ok {
		return known.(*elementType)
	}
	e := &elementType{Type: progress.Type{Name: t.String(), Size: max(int(t.Size()), 1)}}
	e.pointer = reflect.Zero(reflect.PointerTo(t)).Interface()
	var s structure
	if e.err = s.add(t, 0, t.String()); t.Kind() != reflect.Uint8 {
		e.Signature = s.signature(t.Size())
	}
	elementTypes.Store(t, e)
	return e
}

// A typeCache holds the first element types that a communicator has carried, and
// finds one sooner than a map could hash it.
type typeCache [8]atomic.Pointer[elementType]

// cached returns the description of T, or nil. It is small enough to inline.
func cached[T any](c *Comm) *progress.Type {
	for i := 0; c != nil && i < len(c.types); i++ {
		t := c.types[i].Load()
		if t == nil {
			break
		}
		if _, ok := t.pointer.(*T); ok {
			return &t.Type
		}
	}
	return nil
}

// lookUp returns the description of T, and why it cannot travel if it cannot.
func lookUp[T any](c *Comm) (*progress.Type, error) {
	if t := cached[T](c); t != nil {
		return t, nil
	}
	t := typeOf[T]()
	for i := 0; t.err == nil && i < len(c.types); i++ {
		if c.types[i].Load() == nil && c.types[i].CompareAndSwap(nil, t) {
			break
		}
	}
	return &t.Type, t.err
}

// A structure is a type reduced to its scalars: their kinds and offsets, with no
// names and no nesting. Types of equal structure may receive each other.
type structure struct {
	sum uint32
	// The last run of adjacent scalars of one kind is not in sum yet.
	kind       reflect.Kind
	start, end uintptr
}

// add appends a value of type t at an offset. It refuses pointers by their path.
func (s *structure) add(t reflect.Type, offset uintptr, path string) error {
	switch kind := t.Kind(); {
	case isScalar(kind):
		s.extend(t, offset, 1)
	case kind == reflect.Array && isScalar(t.Elem().Kind()):
		s.extend(t.Elem(), offset, t.Len())
	case kind == reflect.Array:
		for i, element := 0, path+"[…]"; i < t.Len() && t.Size() > 0; i++ {
			if err := s.add(t.Elem(), offset+uintptr(i)*t.Elem().Size(), element); err != nil {
				return err
			}
		}
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if err := s.add(f.Type, offset+f.Offset, path+"."+f.Name); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("%w: %s, of type %s, holds a pointer", ErrType, path, t)
	}
	return nil
}

func isScalar(k reflect.Kind) bool { return reflect.Bool <= k && k <= reflect.Complex128 }

// extend appends n scalars of type t.
func (s *structure) extend(t reflect.Type, offset uintptr, n int) {
	kind := t.Kind()
	switch kind { // All supported platforms have 64-bit words.
	case reflect.Int:
		kind = reflect.Int64
	case reflect.Uint, reflect.Uintptr:
		kind = reflect.Uint64
	}
	if n == 0 {
		return
	}
	if kind != s.kind || offset != s.end {
		s.mix(uintptr(s.kind), s.start, s.end)
		s.kind, s.start = kind, offset
	}
	s.end = offset + uintptr(n)*t.Size()
}

func (s *structure) mix(words ...uintptr) {
	for _, w := range words {
		s.sum = crc32.Update(s.sum, crc32.IEEETable, binary.LittleEndian.AppendUint64(nil, uint64(w)))
	}
}

// signature is never zero, which stands for bytes.
func (s *structure) signature(size uintptr) uint32 {
	s.mix(uintptr(s.kind), s.start, s.end, size)
	return max(s.sum, 1)
}
