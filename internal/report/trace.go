package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gompi/gompi/internal/meter"
)

// A timeline is one rank's part of the trace, in which it is a process.
type timeline struct {
	*meter.Update
	// shift turns its times into the trace's.
	shift time.Duration
	// events are in order of their starts, and tracks has the thread of each.
	events []meter.Event
	tracks []int
}

// timelines puts all ranks on rank 0's clock, from the first one's start.
func (j *job) timelines() []*timeline {
	skews := map[int]time.Duration{}
	for _, u := range j.updates {
		skews[u.Host] += u.Skew // Only its first rank has one.
	}
	lines := make([]*timeline, len(j.updates))
	var origin time.Duration
	for i, u := range j.updates {
		t := &timeline{Update: u, shift: u.Epoch + skews[u.Host], events: slices.Clone(u.Events)}
		slices.SortStableFunc(t.events, func(a, b meter.Event) int { return cmp.Compare(a.Start, b.Start) })
		if lines[i] = t; i == 0 || u.Began+t.shift < origin {
			origin = u.Began + t.shift
		}
	}
	for _, t := range lines {
		t.shift -= origin
	}
	return lines
}

// A traceWriter writes Chrome's trace event format.
type traceWriter struct {
	*bufio.Writer
	separator string
	// threads is the last id given to one. They follow those of the processes.
	threads int
}

func (w *traceWriter) event(format string, args ...any) {
	_, _ = w.WriteString(w.separator)
	fmt.Fprintf(w, format, args...)
	w.separator = ",\n"
}

func (j *job) writeTrace(out *bufio.Writer) {
	w := &traceWriter{out, "\n", len(j.Ranks)}
	fmt.Fprint(w, `{"displayTimeUnit":"ns","traceEvents":[`)
	lines := j.timelines()
	arrows := findArrows(lines)
	align(lines, arrows)
	for _, t := range lines {
		t.write(w)
	}
	writeArrows(w, arrows)
	fmt.Fprint(w, "\n]}\n")
}

func (t *timeline) write(w *traceWriter) {
	rank := t.Rank.Rank
	w.event(`{"ph":"M","pid":%d,"name":"process_name","args":{"name":%s}}`, t.pid(), quote(fmt.Sprintf("rank %d on %s", rank, t.Rank.Host)))
	w.event(`{"ph":"M","pid":%d,"name":"process_sort_index","args":{"sort_index":%d}}`, t.pid(), rank)
	t.lay(w)
	names, waits, seats := make([]string, len(t.Names)), make([]string, len(t.Names)), make([]string, len(t.Seats))
	for i, n := range t.Names {
		category := quote(cmp.Or(n.Kind, "mpi"))
		names[i] = fmt.Sprintf(`"cat":%s,"name":%s`, category, quote(title(n.Kind, n.Name)))
		waits[i] = fmt.Sprintf(`"cat":%s,"name":%s`, category, quote("wait for "+n.Name))
	}
	for i, s := range t.Seats {
		if seats[i] = `"comm":` + quote(s.Comm); s.Label != "" {
			seats[i] += `,"label":` + quote(s.Label)
		}
	}
	var end time.Duration
	for i, e := range t.events {
		name, details := names[e.Name], ""
		switch e.Band {
		case meter.Waits:
			name = waits[e.Name]
		case meter.Calls, meter.Requests:
			details = fmt.Sprintf(`,"bytes":%d%s%s`, e.Bytes, envelope("to", e.To), envelope("from", e.From))
		}
		w.event(`{"ph":"X","pid":%d,"tid":%d,"ts":%s,"dur":%s,%s,"args":{%s%s}}`,
			t.pid(), t.tracks[i], micros(e.Start+t.shift), micros(e.End-e.Start), name, seats[e.Seat], details)
		end = max(end, e.End)
	}
	if t.Dropped > 0 {
		w.event(`{"ph":"i","s":"p","pid":%d,"ts":%s,"name":"%d later events are left out"}`, t.pid(), micros(end+t.shift), t.Dropped)
	}
}

// pid avoids zero, which viewers take for the idle process.
func (t *timeline) pid() int { return t.Rank.Rank + 1 }

func envelope(direction string, e meter.Envelope) string {
	if !e.Present {
		return ""
	}
	return fmt.Sprintf(`,"%s":%d,"%[1]s_tag":%[3]d`, direction, e.Member, e.Tag)
}

func quote(text string) string {
	b, _ := json.Marshal(text) // No string fails.
	return string(b)
}

func micros(d time.Duration) string { return strconv.FormatFloat(float64(d)/1e3, 'f', 3, 64) }

func (j *job) traceSummary() string {
	events, dropped := 0, 0
	for _, u := range j.updates {
		events, dropped = events+len(u.Events), dropped+u.Dropped
	}
	summary := fmt.Sprintf("wrote %s, with %s", j.files.Trace, plural(events, "event"))
	if dropped > 0 {
		summary += fmt.Sprintf("; %d later ones are past GOMPI_TRACE_EVENTS", dropped)
	}
	return summary + "\n"
}
