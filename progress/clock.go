package progress

import (
	"encoding/binary"
	"time"

	"github.com/gompi/gompi/internal/proc"
)

// clockScope is that of an opened channel's last member, which no job has.
const clockScope = ^uint64(0)

// compareClocks has each host's first rank ask rank 0 the time, and returns what to
// add to the host's clock. The error is at most half of the shortest round trip.
func (e *Engine) compareClocks(epoch time.Duration) (skew time.Duration) {
	const trips = 32
	firsts := make([]int32, 0, e.hosts)
	for rank := range e.Size() {
		if e.Host(rank) == len(firsts) {
			firsts = append(firsts, int32(rank))
		}
	}
	host := e.Host(e.rank)
	if int(firsts[host]) != e.rank {
		return 0
	}
	c, word := e.Channel(Group{Members: firsts, Rank: host}, clockScope, 0), make([]byte, 8)
	for i := trips; host == 0 && i < len(firsts)*trips; i++ {
		_, err := c.Recv(nil, Bytes, i/trips, 0)
		if binary.LittleEndian.PutUint64(word, uint64(epoch+proc.Now())); err != nil || c.Send(word, Bytes, i/trips, 0, Standard) != nil {
			break // The job has failed, as the next call will say.
		}
	}
	var shortest time.Duration
	for i := 0; host != 0 && i < trips; i++ {
		start := proc.Now()
		if _, err := c.Sendrecv(word, 0, 0, nil, 0, 0, Bytes); err != nil {
			break
		}
		if took := proc.Now() - start; i == 0 || took < shortest {
			shortest, skew = took, time.Duration(binary.LittleEndian.Uint64(word))-(epoch+start+took/2)
		}
	}
	return skew
}
