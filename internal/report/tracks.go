package report

import (
	"container/heap"
	"time"

	"github.com/gompi/gompi/internal/meter"
)

// Go does not tell which goroutine made a call, and the slices of a thread must not
// overlap. So each sort of event gets as many tracks as were ever in use at once.

// A track is a thread of the trace.
type track struct {
	id int
	// free is when its last slice ends.
	free time.Duration
}

// A trackHeap has the first to be free on top.
type trackHeap []track

func (h trackHeap) Len() int           { return len(h) }
func (h trackHeap) Less(i, j int) bool { return h[i].free < h[j].free }
func (h trackHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *trackHeap) Push(t any)        { *h = append(*h, t.(track)) }
func (h *trackHeap) Pop() any          { panic("tracks never end") }

var (
	groupNames = [...]string{"spans", "calls", "requests"}
	groupOf    = [...]int{meter.Spans: 0, meter.Calls: 1, meter.Waits: 1, meter.Requests: 2}
)

// lay gives each event its track, and names the tracks.
func (t *timeline) lay(w *traceWriter) {
	var groups [len(groupNames)]trackHeap
	t.tracks = make([]int, len(t.events))
	for i, e := range t.events {
		group := groupOf[e.Band]
		h := &groups[group]
		if len(*h) == 0 || (*h)[0].free > e.Start {
			w.threads++
			heap.Push(h, track{id: w.threads, free: -1})
			w.event(`{"ph":"M","pid":%d,"tid":%d,"name":"thread_name","args":{"name":"%s"}}`, t.pid(), w.threads, groupNames[group])
			w.event(`{"ph":"M","pid":%d,"tid":%d,"name":"thread_sort_index","args":{"sort_index":%d}}`, t.pid(), w.threads, group)
		}
		t.tracks[i], (*h)[0].free = (*h)[0].id, e.End
		heap.Fix(h, 0)
	}
}
