package taskgraph

import (
	"fmt"
	"reflect"
	"unsafe"
)

// A keyField is an integer or a boolean of some size, or a string if that is zero.
type keyField struct{ offset, size uintptr }

// hasherOf returns a hash of keys that is the same in every process, which that of
// package maphash is not. It is zero for a key with no fields.
func hasherOf[K comparable]() (func(K) uint64, error) {
	fields, err := appendKeyFields(nil, reflect.TypeFor[K](), 0)
	return func(key K) (h uint64) {
		for _, f := range fields {
			switch p := unsafe.Add(unsafe.Pointer(&key), f.offset); f.size {
			case 0:
				for _, b := range []byte(*(*string)(p)) {
					h = (h ^ uint64(b)) * golden
				}
			case 1:
				h ^= uint64(*(*uint8)(p))
			case 2:
				h ^= uint64(*(*uint16)(p))
			case 4:
				h ^= uint64(*(*uint32)(p))
			default:
				h ^= *(*uint64)(p)
			}
			h = mix(h)
		}
		return h
	}, err
}

// packedKeys are n keys of any one type. A few with no pointers need no allocation.
type packedKeys struct {
	n    int
	many unsafe.Pointer
	few  [4]uint64
}

// pack copies keys, which hold no pointers if plain.
func pack[K any](keys []K, plain bool) (p packedKeys) {
	if p.n = len(keys); plain && uintptr(p.n)*unsafe.Sizeof(keys[0]) <= unsafe.Sizeof(p.few) {
		for i, key := range keys {
			unsafe.Slice((*K)(unsafe.Pointer(&p.few)), p.n)[i] = key
		}
	} else {
		p.many = unsafe.Pointer(unsafe.SliceData(append([]K(nil), keys...)))
	}
	return p
}

// unpack needs the type that pack had.
func unpack[K any](p *packedKeys) []K {
	switch {
	case p.n == 0:
		return nil
	case p.many != nil:
		return unsafe.Slice((*K)(p.many), p.n)
	}
	return unsafe.Slice((*K)(unsafe.Pointer(&p.few)), p.n)
}

// golden is 2^64 divided by the golden ratio.
const golden = 0x9e3779b97f4a7c15

func mix(h uint64) uint64 {
	h = (h + 1) * golden
	return (h ^ h>>32) * golden
}

// appendKeyFields leaves out what == ignores: padding and blank fields. It refuses
// what == does not compare by its bits, or only within a process.
func appendKeyFields(fields []keyField, t reflect.Type, offset uintptr) (_ []keyField, err error) {
	switch k := t.Kind(); {
	case k >= reflect.Bool && k <= reflect.Uintptr:
		return append(fields, keyField{offset, t.Size()}), nil
	case k == reflect.String:
		return append(fields, keyField{offset, 0}), nil
	case k == reflect.Array:
		for i := 0; i < t.Len() && err == nil; i++ {
			fields, err = appendKeyFields(fields, t.Elem(), offset+uintptr(i)*t.Elem().Size())
		}
	case k == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" && err == nil {
				fields, err = appendKeyFields(fields, f.Type, offset+f.Offset)
			}
		}
	default:
		err = fmt.Errorf("hold a %v, but only integers, strings and booleans can be compared between ranks", t)
	}
	return fields, err
}
