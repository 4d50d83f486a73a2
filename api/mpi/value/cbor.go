package value

import (
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// CBOR is the default [Codec], which github.com/fxamacker/cbor implements.
//
// It refuses what would not arrive whole: fields that are unexported or hidden,
// unless tagged `cbor:"-"`; interfaces; values that nest more than 10,000 deep, as
// cycles do; and times that RFC 3339 cannot write. A type can take charge of itself
// as an [encoding.BinaryMarshaler], but a struct must not embed one beside other fields.
// Two pointers to one value arrive as pointers to two, and a time keeps its offset
// but not the name of its zone.
type CBOR struct{}

const maxDepth = 10_000

// The library's defaults suit strangers' input. These keep bits and lift limits.
var (
	encoder = sync.OnceValues(cbor.EncOptions{
		Time: cbor.TimeRFC3339Nano, NaNConvert: cbor.NaNConvertNone, InfConvert: cbor.InfConvertNone,
	}.EncMode)
	decoder = sync.OnceValues(cbor.DecOptions{
		MaxNestedLevels: maxDepth, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
		UTF8:              cbor.UTF8DecodeInvalid,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	}.DecMode)
)

// Marshal implements [Codec].
func (CBOR) Marshal(v any) ([]byte, error) {
	mode, err := encoder()
	if err == nil {
		err = check(reflect.ValueOf(v))
	}
	if err != nil {
		return nil, err
	}
	return mode.Marshal(v)
}

// Unmarshal implements [Codec].
func (CBOR) Unmarshal(data []byte, v any) error {
	mode, err := decoder()
	if err != nil {
		return err
	}
	return mode.Unmarshal(data, v)
}
