package wire

import "unsafe"

// Bytes views buf as bytes. T must hold no pointers; see [Format.Plain].
func Bytes[T any](buf []T) []byte {
	var p *T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buf))), len(buf)*int(unsafe.Sizeof(*p)))
}

func memoryOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// A sliceHeader is a slice of any element type.
type sliceHeader struct {
	data             *byte
	length, capacity int
}

func appendFields[T any](m *Message, v *T, fields []field) {
	for _, f := range fields {
		if f.kind == plainField && f.size == 0 { // It may lie past the end.
			continue
		}
		switch p := unsafe.Add(unsafe.Pointer(v), f.offset); f.kind {
		case plainField:
			m.Data = appendPadded(m.Data, unsafe.Slice((*byte)(p), f.size))
		case stringField:
			s := *(*string)(p)
			m.appendRun(unsafe.Slice(unsafe.StringData(s), len(s)), len(s))
		case sliceField:
			s := (*sliceHeader)(p)
			m.appendRun(unsafe.Slice(s.data, s.length*f.size), s.length)
		}
	}
}

// takeFields fills the zero value v.
func takeFields[T any](m *Message, v *T, fields []field) error {
	for _, f := range fields {
		if f.kind == plainField {
			if err := m.takeInto(memoryOf(v)[f.offset:][:f.size]); err != nil {
				return err
			}
			continue
		}
		b, count, err := m.takeRun(f.size)
		switch p := unsafe.Add(unsafe.Pointer(v), f.offset); {
		case err != nil:
			return err
		case b == nil:
		case f.kind == stringField:
			*(*string)(p) = unsafe.String(unsafe.SliceData(b), count)
		case len(b) == 0:
			*(*sliceHeader)(p) = sliceHeader{(*byte)(unsafe.Pointer(new([0]uint64))), count, count}
		default:
			*(*sliceHeader)(p) = sliceHeader{&b[0], count, count}
		}
	}
	return nil
}
