package value

import (
	"cmp"
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/gompi/gompi/api/mpi"
)

// A survey is what [CBOR] has found out about a type.
type survey struct {
	// err is what it would lose.
	err error
	// recursive is set if the type does not bound its values' depth.
	recursive bool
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
	if s.err == nil && s.recursive && deeper(v, maxDepth) {
		return fmt.Errorf("the value has a cycle, or nests more than %d deep", maxDepth)
	}
	return s.err
}

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) || p.Implements(reflect.TypeFor[cbor.Marshaler]()) ||
		t == reflect.TypeFor[big.Int]()
}

// visit surveys t, which path leads to. open holds the types seen so far, and is
// true for those on that path.
func (s *survey) visit(t reflect.Type, path string, open map[reflect.Type]bool) error {
	if onPath, seen := open[t]; seen || encodesItself(t) {
		s.recursive = s.recursive || onPath
		return nil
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

// deeper reports whether v has more than the given number of levels.
func deeper(v reflect.Value, levels int) bool {
	kind := v.Kind()
	switch {
	case levels < 0:
		return true
	case kind < reflect.Array || kind == reflect.String || encodesItself(v.Type()):
	case kind == reflect.Pointer && v.Elem().Kind() == reflect.Struct:
		return deeper(v.Elem(), levels)
	case kind == reflect.Pointer:
		return deeper(v.Elem(), levels-1)
	case kind == reflect.Struct:
		for f, field := range v.Fields() {
			if !omitted(f) && deeper(field, levels-1) {
				return true
			}
		}
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		for k, element := range v.Seq2() {
			if deeper(k, levels-1) || deeper(element, levels-1) {
				return true
			}
		}
	}
	return false
}
