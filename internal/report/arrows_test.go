package report

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/meter"
)

// connect records a message that leaves and arrives at the given times.
func connect(from, to *timeline, left, arrived time.Duration) arrow {
	from.events = append(from.events, meter.Event{Start: left, End: left + 1})
	tail := place{from, len(from.events) - 1}
	to.events = append(to.events, meter.Event{Start: arrived, End: arrived + 1})
	return arrow{tail, place{to, len(to.events) - 1}}
}

func TestMessagesCorrectTheClocks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		var lines []*timeline
		for host := range 2 + random.IntN(6) {
			wrong := time.Duration(random.IntN(1000))
			for range 2 {
				lines = append(lines, &timeline{Update: &meter.Update{Host: host}, shift: wrong})
			}
		}
		arrows := make([]arrow, 50)
		for i := range arrows {
			from, to, left := lines[random.IntN(len(lines))], lines[random.IntN(len(lines))], time.Duration(random.IntN(1e6))
			arrows[i] = connect(from, to, left, left+1+time.Duration(random.IntN(100)))
		}
		align(lines, arrows)
		for _, a := range arrows {
			require.Less(t, a.left(), a.arrived())
		}
		for i, line := range lines {
			require.Equal(t, lines[i^1].shift, line.shift, "a host keeps one clock")
		}
	}
}

func TestClocksThatHaveDriftedStay(t *testing.T) {
	a, b := &timeline{Update: &meter.Update{Host: 0}}, &timeline{Update: &meter.Update{Host: 1}}
	align([]*timeline{a, b}, []arrow{connect(a, b, 100, 90), connect(b, a, 1000, 990)})
	require.Zero(t, a.shift)
	require.Zero(t, b.shift)
}
