package wire_test

import (
	"bytes"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/api/mpi/value"
	"github.com/gompi/gompi/progress"
)

type flat struct {
	Flag  bool
	Name  string
	Odd   [3]byte
	Tiles [2][]float64
	Inner struct {
		Pairs []struct{ A, B int16 }
		Marks []struct{}
	}
	End struct{}
}

type tree struct {
	Label    string
	Children []*tree
}

// travel copies a message, as a transport would.
func travel(m wire.Message) *wire.Message {
	arrived := &wire.Message{Data: bytes.Clone(m.Data)}
	for _, part := range m.Parts {
		arrived.Parts = append(arrived.Parts, bytes.Clone(part))
	}
	return arrived
}

// roundTrip sends v twice in one message, and returns the message.
func roundTrip[T any](t *testing.T, v T, codec value.Codec) (m wire.Message) {
	t.Helper()
	f := wire.For[T]()
	require.NoError(t, f.Append(&m, v, codec))
	require.NoError(t, f.Append(&m, v, codec))
	arrived := travel(m)
	for range 2 {
		got, err := f.Take(arrived, codec)
		require.NoError(t, err)
		require.Equal(t, v, got)
	}
	require.Empty(t, arrived.Data)
	require.Empty(t, arrived.Parts)
	return m
}

func TestFlatValuesNeedNoCodec(t *testing.T) {
	roundTrip(t, struct{}{}, nil)
	roundTrip(t, int8(-3), nil)
	roundTrip(t, "", nil)
	roundTrip(t, []int(nil), nil)
	roundTrip(t, []int{}, nil)
	roundTrip(t, struct{ hidden []int32 }{[]int32{1, 2, 3}}, nil)
	random := rand.New(rand.NewSource(1))
	for range 200 {
		v, ok := quick.Value(reflect.TypeFor[flat](), random)
		require.True(t, ok)
		roundTrip(t, v.Interface().(flat), nil)
	}
}

func TestLargeSlicesAreNotCopied(t *testing.T) {
	v := flat{Name: strings.Repeat("x", wire.Large-1), Tiles: [2][]float64{nil, make([]float64, wire.Large/8)}}
	m := roundTrip(t, v, nil)
	require.Len(t, m.Parts, 2)
	assert.Same(t, &wire.Bytes(v.Tiles[1])[0], &m.Parts[0][0])
	part := &m.Parts[0][0]
	got, err := wire.For[flat]().Take(&m, nil)
	require.NoError(t, err)
	assert.Same(t, part, &wire.Bytes(got.Tiles[1])[0])

	var many [40][]byte
	for i := range many {
		many[i] = bytes.Repeat([]byte{byte(i)}, wire.Large)
	}
	assert.Len(t, roundTrip(t, many, nil).Parts, progress.MaxParts)
}

func TestOtherValuesTakeTheCodec(t *testing.T) {
	roundTrip(t, map[string][]int{"a": {1}}, value.CBOR{})
	roundTrip(t, &tree{"root", []*tree{{Label: strings.Repeat("y", wire.Large)}}}, value.CBOR{})
	roundTrip(t, time.Unix(5, 6).UTC(), value.CBOR{})
	assert.ErrorIs(t, wire.For[any]().Append(new(wire.Message), 1, value.CBOR{}), value.ErrCodec)
}

func TestSignatures(t *testing.T) {
	type meters float64
	assert.Equal(t, wire.For[[]float64]().Signature, wire.For[[]meters]().Signature)
	assert.Equal(t, wire.For[map[int]float64]().Signature, wire.For[map[int]meters]().Signature)
	seen := map[uint64]bool{}
	for i, s := range []uint64{
		wire.For[struct{}]().Signature, wire.For[byte]().Signature, wire.For[int8]().Signature,
		wire.For[int]().Signature, wire.For[float64]().Signature, wire.For[[]int]().Signature,
		wire.For[[]byte]().Signature, wire.For[string]().Signature, wire.For[flat]().Signature,
		wire.For[tree]().Signature, wire.For[map[int]int]().Signature, wire.For[map[int]bool]().Signature,
		wire.For[struct{ A *int }]().Signature, wire.For[struct{ B *int }]().Signature,
	} {
		assert.False(t, seen[s], "type %d", i)
		seen[s] = true
	}
}

func TestFlatValuesAllocateNothing(t *testing.T) {
	f, v, buf := wire.For[flat](), flat{Name: "n"}, make([]byte, 0, 256)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		m := wire.Message{Data: buf}
		_ = f.Append(&m, v, nil)
		_, _ = f.Take(&m, nil)
	}))
}

func FuzzTake(f *testing.F) {
	format := wire.For[flat]()
	var seed wire.Message
	require.NoError(f, format.Append(&seed, flat{Name: "abc", Tiles: [2][]float64{{1}, make([]float64, wire.Large/8)}}, nil))
	f.Add(seed.Data, seed.Parts[0])
	f.Add(seed.Data[:20], []byte{})
	f.Add(bytes.Repeat([]byte{0xfc}, 64), []byte{1})
	f.Fuzz(func(t *testing.T, data, part []byte) {
		v, err := format.Take(travel(wire.Message{Data: data, Parts: [][]byte{part}}), nil)
		if err != nil {
			require.ErrorIs(t, err, wire.ErrMalformed)
		}
		require.LessOrEqual(t, len(v.Name)+8*len(v.Tiles[0])+8*len(v.Tiles[1])+4*len(v.Inner.Pairs), len(data)+len(part))
	})
}
