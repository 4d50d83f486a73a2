package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func twoRanks(t *testing.T, opts ...Option) []*Engine {
	engines, err := InProcess(2, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, engines[0].Close()); assert.NoError(t, engines[1].Close()) })
	return engines
}

func TestAssertionsSpreadWhatIsGivenUp(t *testing.T) {
	const devices, members = 3, 6
	engines := twoRanks(t, WithDevices(devices))
	channel := func(member int, a Assertion) Channel {
		e := engines[member/(members/2)]
		g, err := e.Place([]int32{0, 0, 0, 1, 1, 1}, nil)
		require.NoError(t, err)
		g.Rank = member
		c := e.Channel(g, 0, 0)
		return c.WithAssertions(a)
	}
	for a := range NoAnySource | NoAnyTag | AllowOvertaking + 1 {
		receiver := channel(4, a)
		byTag, bySource := map[*device]bool{}, map[*device]bool{}
		for i := range members {
			byTag[receiver.receiver(0, i)], bySource[receiver.receiver(i, 0)] = true, true
			sender := channel(i, a)
			_, endpoint, scope := sender.route(4, 2*i)
			assert.Equal(t, receiver.receiver(i, 2*i).endpoint, endpoint, "member %d under %b", i, a)
			assert.Equal(t, receiver.scope, scope)
		}
		assert.Len(t, byTag, map[bool]int{false: 1, true: devices}[a&NoAnyTag != 0])
		assert.Len(t, bySource, map[bool]int{false: 1, true: devices}[a&NoAnySource != 0])
	}
}

// It goes from buffer to buffer: no back end sees it, and nothing keeps it.
func TestLargeLocalMessageIsCopiedOnce(t *testing.T) {
	e := twoRanks(t, WithDevices(2))[0]
	g, err := e.Place([]int32{0, 0}, nil)
	require.NoError(t, err)
	sender := e.Channel(g, 0, 0)
	g.Rank = 1
	receiver := e.Channel(g, 0, 0)

	src, dst := make([]byte, 4*flushBytes), make([]byte, 4*flushBytes)
	s := sender.Isend(src, Bytes, 1, 0, Standard)
	_, err = receiver.Probe(Bytes, 0, 0)
	require.NoError(t, err)
	for i := range src { // Only a copy made earlier would miss this.
		src[i] = byte(i) | 1
	}
	require.NoError(t, WaitAll([]Request{receiver.Irecv(dst, Bytes, 0, 0), s}))
	assert.Equal(t, src, dst)
	e.eachDevice(func(d *device) {
		for _, l := range d.used {
			assert.True(t, l.loop)
		}
	})
}

func TestPlaceChecksItsArguments(t *testing.T) {
	engines := twoRanks(t)
	e, foreign := engines[0], engines[1].Device(0).Address()
	for name, devices := range map[string]map[int]Address{
		"another rank's": {0: foreign}, "no member's": {2: foreign}, "none": {1: {}},
	} {
		_, err := e.Place([]int32{0, 1}, devices)
		assert.ErrorIs(t, err, ErrArgument, name)
	}
	_, err := e.Place([]int32{0, 2}, nil)
	assert.ErrorIs(t, err, ErrArgument)
}
