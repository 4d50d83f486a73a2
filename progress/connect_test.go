package progress

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var cards = []card{
	{transport: []byte("shm"), problem: []byte{}, host: 7, budget: 64 << 20, devices: 1, addresses: appendField(nil, []byte("one"))},
	{
		transport: []byte("tcp"), problem: []byte{}, host: math.MaxUint64, budget: math.MaxInt, devices: 2,
		addresses: appendField(appendField(nil, nil), bytes.Repeat([]byte{0xff}, 300)),
	},
	{transport: []byte("shm"), problem: []byte("no memfd"), devices: 1, addresses: []byte{0}},
}

func TestCardRoundTrip(t *testing.T) {
	for _, want := range cards {
		got, err := decodeCard(want.encode())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	assert.Len(t, cards[1].address(1), 300)
}

func TestMalformedCardIsRefused(t *testing.T) {
	whole := cards[0].encode()
	bad := [][]byte{
		card{budget: -1, devices: 1, addresses: []byte{0}}.encode(),
		card{}.encode(),
		card{addresses: make([]byte, MaxDevices+1)}.encode(),
		append(bytes.Clone(whole), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1), // A length of 2⁶⁴-1.
	}
	for n := range whole {
		bad = append(bad, whole[:n])
	}
	for _, b := range bad {
		_, err := decodeCard(b)
		assert.ErrorIs(t, err, errBadCard, "%q", b)
	}
}

func FuzzDecodeCard(f *testing.F) {
	for _, c := range cards {
		f.Add(c.encode())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := decodeCard(b)
		if err != nil {
			require.ErrorIs(t, err, errBadCard)
			return
		}
		require.GreaterOrEqual(t, c.budget, 0)
		require.NotNil(t, c.address(c.devices-1))
		again, err := decodeCard(c.encode())
		require.NoError(t, err)
		require.Equal(t, c, again)
	})
}

func TestThresholdsAreVisibleAndSettable(t *testing.T) {
	t.Setenv("GOMPI_EAGER_LIMIT", "auto")
	t.Setenv("GOMPI_INLINE_LIMIT", "auto")
	for name, test := range map[string]struct {
		variable string
		options  []Option
		want     Thresholds
	}{
		"the back end's":        {"auto", nil, Thresholds{Inline: 32, Eager: 32 << 10}},
		"options":               {"auto", []Option{WithInlineLimit(8), WithEagerLimit(100)}, Thresholds{8, 100}},
		"variable":              {"2K", nil, Thresholds{32, 2 << 10}},
		"option over variable":  {"2K", []Option{WithEagerLimit(maxEager)}, Thresholds{32, 64 << 10}},
		"inline within eager":   {"auto", []Option{WithEagerLimit(4)}, Thresholds{4, 4}},
		"inline within a slot":  {"auto", []Option{WithInlineLimit(1000)}, Thresholds{32, 32 << 10}},
		"everything rendezvous": {"0", nil, Thresholds{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GOMPI_EAGER_LIMIT", test.variable)
			engines := newJob(t, 2, append(test.options, sharedMemory(t))...)
			require.Equal(t, test.want, engines[0].Thresholds())

			// Only an eager message completes before its receive is posted.
			from, to := everyone(engines[0], 0), everyone(engines[1], 0)
			buf := make([]byte, test.want.Eager+1)
			atLimit, above := from.Isend(buf[1:], raw, 1, 0, Standard), from.Isend(buf, raw, 1, 1, Standard)
			_, err := to.Probe(raw, 0, 1)
			require.NoError(t, err)
			from.dev.poll(true) // Whoever sent them has let go of the device.
			assert.Equal(t, test.want.Eager == 0, atLimit.Pending())
			assert.True(t, above.Pending())
		})
	}
}
