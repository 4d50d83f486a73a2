package meter

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/profile"
)

// A Band is a sort of event.
type Band uint8

// The bands.
const (
	Spans    Band = iota
	Calls         // Those that block.
	Waits         // For requests.
	Requests      // From their start to their completion.
)

// An Event is a slice of the trace. Its times are on the clock of [proc.Now].
type Event struct {
	Start, End time.Duration
	Bytes      int64
	// Seat and Name index the lists of the rank's latest update.
	Seat, Name int32
	Band       Band
	To, From   Envelope
}

// room reports whether the trace takes another event, under the lock.
func (r *Recorder) room() bool {
	if r.quota > 0 {
		r.quota--
		return true
	}
	if r.tracing {
		r.dropped++
	}
	return false
}

// Files says where a job's profile and trace go. An empty path means nowhere.
type Files struct{ Profile, Trace string }

// An Update is a rank's report. It replaces the last, except that events add up.
type Update struct {
	Rank    profile.Rank
	Program string
	Failure string
	// Files are rank 0's, unless it writes them itself.
	Files Files

	// Epoch is the host's clock at the process's time zero, and Began the rank's start
	// in that time. The first rank of a host knows its Skew: what to add to that
	// clock to get rank 0's.
	Host               int
	Epoch, Began, Skew time.Duration
	Seats              []Seat
	Names              []Name
	Dropped            int
	Events             []Event `json:"-"`
}

// mostPerUpdate bounds the events of one.
const mostPerUpdate = 1 << 16

// Drain moves the oldest events to u, with all that explains them, and reports whether
// more wait.
func (r *Recorder) Drain(u *Update) (more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.tracing {
		return false
	}
	for _, b := range r.books {
		u.Seats = append(u.Seats, b.Seat)
	}
	u.Began, u.Names, u.Dropped = r.began, slices.Clone(r.nameList), r.dropped
	n := min(len(r.events), mostPerUpdate)
	if u.Events, r.events = r.events[:n:n], r.events[n:]; len(r.events) == 0 {
		r.events = nil
	}
	return r.events != nil
}

// Encode returns the update as JSON, which has no raw zero byte, then one, and the events.
func (u *Update) Encode() ([]byte, error) {
	b, err := json.Marshal(u)
	if err != nil {
		return nil, err
	}
	return binary.Append(append(b, 0), binary.LittleEndian, u.Events)
}

var errMalformed = errors.New("malformed events")

// Decode undoes Encode, and checks that the events make sense.
func Decode(b []byte) (*Update, error) {
	end, size, u := slices.Index(b, 0), binary.Size(Event{}), new(Update)
	if end < 0 || len(b[end+1:])%size != 0 {
		return nil, errMalformed
	}
	if err := json.Unmarshal(b[:end], u); err != nil {
		return nil, err
	}
	u.Events = make([]Event, len(b[end+1:])/size)
	if _, err := binary.Decode(b[end+1:], binary.LittleEndian, u.Events); err != nil {
		return nil, err
	}
	for _, e := range u.Events {
		if uint(e.Seat) >= uint(len(u.Seats)) || uint(e.Name) >= uint(len(u.Names)) || e.Band > Requests || e.End < e.Start {
			return nil, errMalformed
		}
	}
	return u, nil
}

// Epoch returns the host's monotonic clock at the moment when [proc.Now] was zero.
func Epoch() (epoch time.Duration) {
	const tries = 8
	var best time.Duration
	for try := range tries {
		var host unix.Timespec
		before := proc.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &host) // Every system has it.
		if took := proc.Now() - before; try == 0 || took < best {
			best, epoch = took, time.Duration(host.Nano())-before-took/2
		}
	}
	return epoch
}
