package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Two members play bars whose length depends on how both wait.
func TestNeighboursFindTheFasterWay(t *testing.T) {
	const ns = bar * time.Nanosecond
	var (
		h       habit
		members [2]rhythm
		now     time.Duration
	)
	for _, phase := range []struct {
		name              string
		lingering, dozing time.Duration
		wantDozing        bool
	}{
		{"distant cores", 1200 * ns, 350 * ns, true},
		{"close cores", 220 * ns, 350 * ns, false},
		{"distant again", 1200 * ns, 350 * ns, true},
		{"some work", 750 * ns, 1350 * ns, false},
		{"a little less", 1500 * ns, 900 * ns, true},
		{"much work", 11_000 * ns, 20_000 * ns, false},
	} {
		var right time.Duration
		const length = 20 * epoch
		for end := now + length; now < end; {
			dozers := (members[0].quick + members[1].quick) * uint32(h.Load()&1)
			took := [...]time.Duration{phase.lingering, phase.lingering + phase.dozing, phase.dozing}[dozers]
			if dozers != 1 && phase.wantDozing == (dozers == 2) {
				right += took
			}
			now += took
			members[0].endBar(&h, now)
			members[1].endBar(&h, now)
		}
		assert.Greater(t, right, length*9/10, phase.name)
	}
}
