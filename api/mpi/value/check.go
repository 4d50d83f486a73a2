package value

import (
	"cmp"
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/gompi/gompi/api/mpi"
)

// A survey is what [CBOR] has found out about a type.
type survey struct {
	// err is what it would lose.
	err error
	// doubtful is set if that depends on the value: the type is recursive, or has a time.
	doubtful bool
}

// surveys memoises them, by reflect.Type.
var surveys sync.Map

// check returns why v would not arrive whole, or nil.
func check(v reflect.Value) error {
	if !v.IsValid() {
		return nil
	}
	known, ok := surveys.Load(v.Type())
	if !ok {
		s := new(survey)
		s.err = s.visit(v.Type(), strings.TrimPrefix(v.Type().String(), "*"), map[reflect.Type]bool{})
		known = s
		surveys.Store(v.Type(), s)
	}
	s := known.(*survey)
	if s.err == nil && s.doubtful {
		return inspect(v, maxDepth)
	}
	return s.err
}

func hasEncoder(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) || t.Implements(reflect.TypeFor[cbor.Marshaler]())
}

func encodesItself(t reflect.Type) bool {
	return hasEncoder(reflect.PointerTo(t)) || t == reflect.TypeFor[big.Int]()
}

var timeType = reflect.TypeFor[time.Time]()

// borrowedEncoding refuses a struct that may have an embedded field's methods for its
// encoding: those leave out the other fields, and cannot decode through a nil pointer.
// Reflection does not tell them from methods of its own.
func borrowedEncoding(t reflect.Type, path string) error {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		indirect := f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.Interface
		if !f.Anonymous || !hasEncoder(f.Type) && !hasEncoder(reflect.PointerTo(f.Type)) {
			continue
		}
		if indirect || t.NumField() > 1 {
			return fmt.Errorf("%w: %s embeds %s, whose encoding would stand for all of it; give that field a name", mpi.ErrType, path, f.Type)
		}
		return borrowedEncoding(f.Type, path+"."+f.Name)
	}
	return nil
}

// visit surveys t, which path leads to. open holds the types seen so far, and is
// true for those on that path.
func (s *survey) visit(t reflect.Type, path string, open map[reflect.Type]bool) error {
	if onPath, seen := open[t]; seen || encodesItself(t) {
		s.doubtful = s.doubtful || onPath || t == timeType
		return borrowedEncoding(t, path)
	}
	open[t] = true
	defer func() { open[t] = false }()
	switch t.Kind() {
	case reflect.Interface:
		return fmt.Errorf("%w: %s is an interface, whose dynamic type would be lost", mpi.ErrType, path)
	case reflect.Pointer:
		return s.visit(t.Elem(), path, open)
	case reflect.Slice, reflect.Array:
		return s.visit(t.Elem(), path+"[…]", open)
	case reflect.Map:
		return cmp.Or(s.visit(t.Key(), path+"[key]", open), s.visit(t.Elem(), path+"[…]", open))
	case reflect.Struct:
		return s.visitFields(t, path, open, map[string]bool{})
	}
	return nil
}

// visitFields surveys a struct. The library lifts the fields of embedded structs,
// and drops those whose names then clash.
func (s *survey) visitFields(t reflect.Type, path string, open map[reflect.Type]bool, names map[string]bool) error {
	for f := range t.Fields() {
		if omitted(f) {
			continue
		}
		tag, path := cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")), path+"."+f.Name
		name, _, _ := strings.Cut(tag, ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer && f.IsExported() {
			inner = inner.Elem()
		}
		lifted := f.Anonymous && name == "" && inner.Kind() == reflect.Struct
		var err error
		switch name = cmp.Or(name, f.Name); {
		case tag == "-" || names[name] || !f.IsExported() && !lifted:
			return fmt.Errorf("%w: %s is unexported or hidden, and would be lost; tag it `cbor:\"-\"` if it may be", mpi.ErrType, path)
		case lifted:
			names[name] = true
			err = s.visitFields(inner, path, open, names)
		default:
			names[name] = true
			err = s.visit(f.Type, path, open)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func omitted(f reflect.StructField) bool { return f.Name == "_" || f.Tag.Get("cbor") == "-" }

var errDeep = fmt.Errorf("the value has a cycle, or nests more than %d deep", maxDepth)

// inspect refuses a value with more than the given number of levels, or with a time
// that RFC 3339 cannot write.
func inspect(v reflect.Value, levels int) error {
	kind := v.Kind()
	switch {
	case levels < 0:
		return errDeep
	case kind == reflect.Struct && v.Type() == timeType:
		t, _ := reflect.TypeAssert[time.Time](v)
		if _, offset := t.Zone(); offset%60 != 0 || t.Year() < 0 || t.Year() > 9999 {
			return fmt.Errorf("the time %v needs a year from 0 to 9999, and a zone of whole minutes", t)
		}
	case kind < reflect.Array || kind == reflect.String || encodesItself(v.Type()):
	case kind == reflect.Pointer && v.Elem().Kind() == reflect.Struct:
		return inspect(v.Elem(), levels)
	case kind == reflect.Pointer:
		return inspect(v.Elem(), levels-1)
	case kind == reflect.Struct:
		for f, field := range v.Fields() {
			if omitted(f) {
				continue
			}
			if err := inspect(field, levels-1); err != nil {
				return err
			}
		}
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		for k, element := range v.Seq2() {
			if err := cmp.Or(inspect(k, levels-1), inspect(element, levels-1)); err != nil {
				return err
			}
		}
	}
	return nil
}
