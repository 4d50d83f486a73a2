package wire

import (
	"encoding"
	"fmt"
	"hash/fnv"
	"io"
	"reflect"

	"github.com/gompi/gompi/api/mpi"
)

// A field is a piece of a flat type.
type field struct {
	kind   fieldKind
	offset uintptr
	// size and signature are those of a plain field, or of the elements of another.
	size      int
	signature uint32
}

type fieldKind uint8

const (
	plainField fieldKind = iota
	stringField
	sliceField
)

// longestArray is how many elements with pointers a flat array can have.
const longestArray = 64

// flatten returns the fields of t, or nil unless it is flat.
func flatten(t reflect.Type) []field {
	var s shape
	if !s.add(t, 0) {
		return nil
	}
	return s
}

type shape []field

// add appends a value of type t at an offset, and reports whether it is flat.
func (s *shape) add(t reflect.Type, offset uintptr) bool {
	if s.addPlain(plainField, t, offset) {
		return true
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) {
		return false
	}
	switch t.Kind() {
	case reflect.String:
		return s.addPlain(stringField, reflect.TypeFor[byte](), offset)
	case reflect.Slice:
		return s.addPlain(sliceField, t.Elem(), offset)
	case reflect.Array:
		for i := range t.Len() {
			if i == longestArray || !s.add(t.Elem(), offset+uintptr(i)*t.Elem().Size()) {
				return false
			}
		}
		return true
	case reflect.Struct:
		for f := range t.Fields() {
			if !s.add(f.Type, offset+f.Offset) {
				return false
			}
		}
		return true
	}
	return false
}

// addPlain appends a field of elements of type t, unless those hold pointers.
func (s *shape) addPlain(kind fieldKind, t reflect.Type, offset uintptr) bool {
	element, err := mpi.ElementType(t)
	if err == nil {
		*s = append(*s, field{kind, offset, int(t.Size()), element.Signature})
	}
	return err == nil
}

// signature follows a flat type's structure alone, as package mpi does. Codecs go
// by the names of fields, so for other types those count too.
func signature(t reflect.Type, fields []field) uint64 {
	h := fnv.New64a()
	if fields != nil {
		fmt.Fprint(h, fields)
	} else {
		describe(h, t, map[reflect.Type]int{})
	}
	return h.Sum64()
}

// describe writes t's structure. seen numbers the structs and other named types
// that it has met, which ends recursion.
func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]int) {
	if n, ok := seen[t]; ok {
		fmt.Fprint(w, "#", n)
		return
	}
	if t.Name() != "" && t.Kind() >= reflect.Array && t.Kind() != reflect.String {
		seen[t] = len(seen)
	}
	fmt.Fprint(w, t.Kind(), "(")
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			fmt.Fprint(w, f.Name, " ")
			describe(w, f.Type, seen)
		}
	case reflect.Array:
		fmt.Fprint(w, t.Len())
		describe(w, t.Elem(), seen)
	case reflect.Map:
		describe(w, t.Key(), seen)
		describe(w, t.Elem(), seen)
	case reflect.Pointer, reflect.Slice:
		describe(w, t.Elem(), seen)
	}
	fmt.Fprint(w, ")")
}
