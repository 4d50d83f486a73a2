package report

import (
	"time"

	"github.com/gompi/gompi/profile"
)

// A place is one event of a timeline.
type place struct {
	*timeline
	index int
}

// An arrow joins a send to its receive. Both ends lie inside their events.
type arrow struct{ from, to place }

func (a arrow) left() time.Duration { return a.from.events[a.from.index].Start + a.from.shift }

func (a arrow) arrived() time.Duration {
	e := &a.to.events[a.to.index]
	return max(e.End-1, e.Start) + a.to.shift
}

// findArrows pairs sends with receives. Messages with one envelope do not overtake
// each other, so the nth to be started meets the nth receive to be.
func findArrows(lines []*timeline) (arrows []arrow) {
	type route struct {
		comm     string
		from, to int
		tag      int64
	}
	sends := map[route][]place{}
	for _, t := range lines {
		for i, e := range t.events {
			if s := t.Seats[e.Seat]; e.To.Present && s.Comm != profile.Others {
				r := route{s.Comm, s.Member, int(e.To.Member), e.To.Tag}
				sends[r] = append(sends[r], place{t, i})
			}
		}
	}
	for _, t := range lines {
		for i, e := range t.events {
			s := t.Seats[e.Seat]
			if r := (route{s.Comm, int(e.From.Member), s.Member, e.From.Tag}); e.From.Present && len(sends[r]) > 0 {
				arrows, sends[r] = append(arrows, arrow{sends[r][0], place{t, i}}), sends[r][1:]
			}
		}
	}
	return arrows
}

// align delays hosts until no message between them arrives before it has left, as the
// error in their clocks can make it seem. If they have drifted too far for that, it delays none.
func align(lines []*timeline, arrows []arrow) {
	const mostPasses = 64
	shortest := map[[2]int]time.Duration{}
	for _, a := range arrows {
		hosts, took := [2]int{a.from.Host, a.to.Host}, a.arrived()-a.left()
		if least, known := shortest[hosts]; hosts[0] != hosts[1] && (!known || took < least) {
			shortest[hosts] = took
		}
	}
	delays := map[int]time.Duration{}
	for range mostPasses {
		settled := true
		for hosts, took := range shortest {
			if least := delays[hosts[0]] + 1 - took; delays[hosts[1]] < least {
				delays[hosts[1]], settled = least, false
			}
		}
		if settled {
			for _, t := range lines {
				t.shift += delays[t.Host]
			}
			return
		}
	}
}

// writeArrows leaves out those that point backwards, which viewers refuse.
func writeArrows(w *traceWriter, arrows []arrow) {
	const end = `{"ph":"%s","bp":"e","cat":"message","name":"message","id":%d,"pid":%d,"tid":%d,"ts":%s}`
	for i, a := range arrows {
		if a.left() < a.arrived() {
			w.event(end, "s", i+1, a.from.pid(), a.from.tracks[a.from.index], micros(a.left()))
			w.event(end, "f", i+1, a.to.pid(), a.to.tracks[a.to.index], micros(a.arrived()))
		}
	}
}
