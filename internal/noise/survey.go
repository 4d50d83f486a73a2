package noise

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/runs"
)

// A report lists so many ranks, and so many causes for each.
const mostRanks, mostCauses = 16, 4

// A Survey gathers the samples of a job's ranks. The zero value is empty.
type Survey struct {
	mu      sync.Mutex
	samples map[int]Sample
}

// Collect takes a rank's [Sample], in JSON, in place of any earlier one.
func (s *Survey) Collect(rank int, data []byte) {
	var sample Sample
	if err := json.Unmarshal(data, &sample); err != nil {
		sample = Sample{Unknown: "its report is malformed"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.samples == nil {
		s.samples = map[int]Sample{}
	}
	s.samples[rank] = sample
}

// A process is known by its host and its id there.
type process struct {
	host string
	pid  int
}

// Report describes the noise of a job of so many processes, the most delayed first. It
// is empty if none has sent a sample.
func (s *Survey) Report(size int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.samples) == 0 {
		return ""
	}
	var measured []int
	members, remarks := map[process]bool{}, map[string][]int{}
	remark := func(rank int, text string) { remarks[text] = append(remarks[text], rank) }
	for rank := range size {
		sample, ok := s.samples[rank]
		switch {
		case !ok:
			remark(rank, "no report")
			continue
		case sample.Unknown != "":
			remark(rank, "the delay is unknown: "+sample.Unknown)
		case sample.Blind != "":
			remark(rank, "who took the cores is unknown: "+sample.Blind)
		}
		if members[process{sample.Host, sample.PID}] = true; sample.Unknown == "" || sample.Intruders != nil {
			measured = append(measured, rank)
		}
	}
	slices.SortStableFunc(measured, func(a, b int) int { return cmp.Compare(s.samples[b].Delay, s.samples[a].Delay) })

	lines := []string{"noise: how long each rank's threads waited for a core"}
	for _, rank := range measured[:min(len(measured), mostRanks)] {
		lines = append(lines, fmt.Sprintf("rank %d %s", rank, s.samples[rank].describe(members)))
	}
	if len(measured) > mostRanks {
		rest := measured[mostRanks:]
		lines = append(lines, fmt.Sprintf("%s: %v or less", runs.Ranks(rest), round(s.samples[rest[0]].Delay)))
	}
	for _, text := range slices.Sorted(maps.Keys(remarks)) {
		lines = append(lines, runs.Ranks(remarks[text])+": "+text)
	}
	return strings.Join(lines, "\n  ") + "\n"
}

func (s Sample) describe(members map[process]bool) string {
	text := fmt.Sprintf("on %s: %v in %v", printable(s.Host), round(s.Delay), round(s.Elapsed))
	if causes := s.causes(members); causes != nil {
		text += "; preempted by " + strings.Join(causes, ", ")
	} else if s.Blind == "" {
		text += "; preempted by no other process"
	}
	return text
}

// causes adds up the intruders that share a command, and those that are members.
func (s Sample) causes(members map[process]bool) (causes []string) {
	byCommand, total := map[string][]Intruder{}, map[string]time.Duration{}
	for _, in := range s.Intruders {
		name := printable(in.Command)
		if members[process{s.Host, in.PID}] {
			name, in.PID = "other ranks of the job", 0
		}
		byCommand[name] = append(byCommand[name], in)
		total[name] += in.Time
	}
	names := slices.SortedFunc(maps.Keys(total), func(a, b string) int { return cmp.Or(cmp.Compare(total[b], total[a]), cmp.Compare(a, b)) })
	var rest time.Duration
	for i, name := range names {
		switch all := byCommand[name]; {
		case i >= mostCauses:
			rest += total[name]
		case all[0].PID == 0:
			causes = append(causes, fmt.Sprintf("%s %v", name, round(total[name])))
		case len(all) == 1:
			causes = append(causes, fmt.Sprintf("%s (pid %d) %v", name, all[0].PID, round(total[name])))
		default:
			causes = append(causes, fmt.Sprintf("%s (%d processes) %v", name, len(all), round(total[name])))
		}
	}
	if len(names) > mostCauses {
		causes = append(causes, fmt.Sprintf("%d more %v", len(names)-mostCauses, round(rest)))
	}
	return causes
}

// printable quotes a name that would do more to a terminal than show. Any user of the
// host can choose one.
func printable(name string) string {
	if quoted := strconv.Quote(name); name == "" || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

// round keeps three digits.
func round(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
