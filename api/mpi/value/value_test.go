package value_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
)

type (
	Base   struct{ Name string }
	record struct {
		Base
		Counts     map[string][]int
		Next       *record
		Zero       *int
		Nil, Empty []float64
		When       time.Time
		Big        *big.Int
		cache      func() `cbor:"-"` //nolint:unused // It must not get in the way.
	}
)

func sample(n int) record {
	return record{
		Base: Base{"not UTF-8: \xff"}, Counts: map[string][]int{"": make([]int, n), "a": {math.MinInt64}},
		Next: &record{}, Zero: new(int), Empty: []float64{}, When: time.Unix(1e9, 1).UTC(), Big: big.NewInt(-7),
	}
}

// run runs a body that asserts.
func run(t *testing.T, ranks int, body func(c *mpi.Comm)) {
	require.NoError(t, mpi.Run(ranks, func(c *mpi.Comm) error { body(c); return nil }))
}

func TestValuesArriveWhole(t *testing.T) {
	run(t, 3, func(c *mpi.Comm) {
		switch c.Rank() {
		case 0:
			assert.NoError(t, value.Send(c, sample(200_000), 1, 5))
		case 1:
			got, s, err := value.Recv[record](c, mpi.AnySource, mpi.AnyTag)
			assert.NoError(t, err)
			assert.True(t, assert.ObjectsAreEqual(sample(200_000), got))
			assert.Equal(t, [2]int{0, 5}, [2]int{s.Source, s.Tag})
		default:
			got, _, err := value.Recv[string](c, mpi.ProcNull, 0)
			assert.NoError(t, err)
			assert.Empty(t, got)
		}
		got, err := value.Bcast(c, sample(c.Rank()), 2)
		assert.NoError(t, err)
		assert.Equal(t, sample(2), got)

		want := []record{sample(0), sample(1), sample(2)}
		all, err := value.Allgather(c, sample(c.Rank()))
		assert.NoError(t, err)
		assert.Equal(t, want, all)
		if all, err = value.Gather(c, sample(c.Rank()), 1); c.Rank() != 1 {
			want = nil
		}
		assert.NoError(t, err)
		assert.Equal(t, want, all)
	})
}

func TestLossIsRefused(t *testing.T) {
	type (
		hidden struct{ secret int }
		shadow struct {
			Base
			Name string
		}
		dropped struct {
			A int `json:"-"`
		}
		Ring  struct{ *Ring }
		loop  []loop
		chain struct{ Next *chain }
		Event struct {
			time.Time
			Count int
		}
		wrapped struct{ Event }
		link    struct{ *url.URL }
	)
	cycle, deep := make(loop, 1), new(chain)
	cycle[0] = cycle
	for range 9000 {
		deep = &chain{deep}
	}
	for want, v := range map[string]any{
		"[…].secret": []hidden{{1}}, "shadow.Name": shadow{}, "dropped.A": dropped{}, "Ring.Ring": Ring{},
		"interface": map[string]any{}, "cycle": cycle, "complex128": 1i,
		"Event embeds time.Time": Event{}, "wrapped.Event embeds": wrapped{}, "link embeds *url.URL": link{},
		"whole minutes": []time.Time{time.Unix(0, 0).In(time.FixedZone("LMT", -17762))},
		"12000-01-01":   struct{ At *time.Time }{new(time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC))},
	} {
		_, err := value.CBOR{}.Marshal(v)
		assert.ErrorContains(t, err, want)
	}
	data, err := value.CBOR{}.Marshal(deep)
	require.NoError(t, err)
	assert.NoError(t, value.CBOR{}.Unmarshal(data, new(chain)))
}

func TestFailuresStrandNobody(t *testing.T) {
	run(t, 3, func(c *mpi.Comm) {
		r := new(record)
		if c.Rank() == 1 {
			r.Next = r
		}
		_, err := value.Bcast(c, r, 1)
		assert.ErrorIs(t, err, value.ErrCodec)
		_, err = value.Allgather(c, r)
		assert.ErrorContains(t, err, "cycle")
		_, err = value.Gather(c, r, 0)
		assert.Equal(t, c.Rank() != 2, err != nil, "%v", err)

		assert.NoError(t, value.Send(c, sample(0), c.Rank(), 0))
		assert.NoError(t, mpi.Send(c, []byte{}, c.Rank(), 0))
		for _, want := range []string{"unknown field", "not an encoded value"} {
			got, _, err := value.Recv[Base](c, c.Rank(), 0)
			assert.ErrorContains(t, err, want)
			assert.Zero(t, got)
		}
	})
}

type jsonCodec struct{}

func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func TestDuplicatesInheritTheCodec(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) {
		assert.NoError(t, value.SetCodec(c, jsonCodec{}))
		dup, err := c.Dup()
		assert.NoError(t, err)
		got, err := value.Bcast(dup, []any{"a", 1.5}, 0)
		assert.NoError(t, err)
		assert.Equal(t, []any{"a", 1.5}, got)
	})
}

func ExampleGather() {
	_ = mpi.Run(3, func(world *mpi.Comm) error {
		words, err := value.Gather(world, strings.Repeat("la", world.Rank()+1), 0)
		if world.Rank() == 0 {
			fmt.Println(words)
		}
		return err
	})
	// Output: [la lala lalala]
}
