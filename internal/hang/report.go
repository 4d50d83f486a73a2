package hang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/runs"
)

// mostLines bounds a section of a report.
const mostLines = 40

var headings = [...]string{
	Stuck:     "Waiting",
	Passing:   "Waiting, but still moving",
	Elsewhere: "Not waiting for a message",
	Pending:   "Started, and not complete",
	Forgotten: "Complete, but never waited for",
	Unmatched: "Arrived, and matched by no receive",
}

// Report explains the testimonies of a job's ranks, in indented lines.
func Report(ranks []Testimony) string {
	var b strings.Builder
	section := func(heading string, lines []string) {
		if len(lines) > mostLines {
			lines = append(lines[:mostLines], fmt.Sprintf("and %d more lines", len(lines)-mostLines))
		}
		if len(lines) > 0 {
			fmt.Fprintf(&b, "  %s:\n    %s\n", heading, strings.Join(lines, "\n    "))
		}
	}
	section("Cycles of waits", cycles(ranks))
	groups := fold(ranks)
	for state, heading := range headings {
		var lines []string
		for _, g := range groups {
			if g.State == State(state) {
				lines = append(lines, g.lines()...)
			}
		}
		section(heading, lines)
	}
	section("Unaccounted for", absences(ranks))
	return b.String()
}

func absences(ranks []Testimony) (lines []string) {
	by := map[string][]int{}
	for rank, t := range ranks {
		if t.Absence != "" {
			by[t.Absence] = append(by[t.Absence], rank)
		} else if t.Omitted > 0 {
			const omitted = "further waits, operations or messages, too many to list"
			by[omitted] = append(by[omitted], rank)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(by)) {
		lines = append(lines, runs.Ranks(by[why])+": "+why)
	}
	return lines
}

// A group is entries that differ at most in who has them, and in their peers.
type group struct {
	Entry
	members []member
}

type member struct{ rank, self, peer, count int }

// fold returns the groups in the order of their first ranks.
func fold(ranks []Testimony) (groups []*group) {
	names := map[uint64]string{0: "world"} // Package mpi gives it the first scope.
	for _, t := range ranks {
		for _, it := range t.Items {
			if it.Comm != "" {
				names[it.Scope] = it.Comm
			}
		}
	}
	index := map[Entry]*group{}
	for rank, t := range ranks {
		for _, it := range t.Items {
			e := it.Entry
			if e.Kind != Other && e.Comm == "" {
				e.Comm = cmp.Or(names[e.Scope], "another communicator")
			}
			e.Scope, e.Self, e.Peer, e.From, e.To = 0, 0, 0, Actor{}, Actor{}
			if index[e] == nil {
				index[e] = &group{Entry: e}
				groups = append(groups, index[e])
			}
			index[e].members = append(index[e].members, member{rank, it.Self, it.Peer, it.Count})
		}
	}
	return groups
}

// lines has one line for each peer, or for each distance to one if those are fewer.
func (g *group) lines() (lines []string) {
	if g.Kind == Other {
		return []string{g.line(g.members, "")}
	}
	if g.Kind == Collective {
		return []string{g.line(g.members, g.awaited())}
	}
	parts := partition(g.members, func(m member) int { return m.peer })
	if !slices.ContainsFunc(g.members, func(m member) bool { return m.peer == Any }) && g.Size > 0 {
		if near := partition(g.members, g.distance); len(near) < len(parts) {
			parts = near
		}
	}
	for _, part := range parts {
		first := part[0]
		peer := fmt.Sprint("rank ", first.peer)
		if first.peer == Any {
			peer = "any rank"
		} else if slices.ContainsFunc(part, func(m member) bool { return m.peer != first.peer }) {
			peer = fmt.Sprintf("its rank%+d", g.distance(first))
		}
		lines = append(lines, g.line(part, peer))
	}
	return lines
}

// distance is how far round the communicator a member's peer is, the shorter way.
func (g *group) distance(m member) int {
	d := (m.peer - m.self + g.Size) % g.Size
	if d > g.Size/2 {
		d -= g.Size
	}
	return d
}

// awaited names the ranks that the members of a collective wait for. Those that are
// in the same call only pass the wait on.
func (g *group) awaited() string {
	inside := map[int]bool{}
	for _, m := range g.members {
		inside[m.self] = true
	}
	var outside []int
	for _, m := range g.members {
		if !inside[m.peer] && m.peer != Any {
			outside = append(outside, m.peer)
		}
	}
	if outside == nil {
		return "each other"
	}
	return runs.Ranks(outside)
}

func partition(members []member, key func(member) int) (parts [][]member) {
	index := map[int]int{}
	for _, m := range members {
		i, ok := index[key(m)]
		if !ok {
			i, parts = len(parts), append(parts, nil)
			index[key(m)] = i
		}
		parts[i] = append(parts[i], m)
	}
	return parts
}

func (g *group) line(members []member, peer string) string {
	var ranks, selves []int
	count, renumbered := 0, false
	for _, m := range members {
		ranks, selves, count = append(ranks, m.rank), append(selves, m.self), count+m.count
		renumbered = renumbered || g.Size > 0 && m.self != m.rank
	}
	what := g.describe(peer)
	if renumbered {
		what += ", as its " + runs.Ranks(selves)
	}
	fields := slices.DeleteFunc([]string{runs.Ranks(ranks), g.where(), what}, func(s string) bool { return s == "" })
	line := strings.Join(fields, ": ")
	if count > len(slices.Compact(ranks)) {
		line += fmt.Sprintf(" (%d in all)", count)
	}
	return line
}

func (s Site) where() string {
	if s.Place == "" {
		return s.Call
	}
	return cmp.Or(s.Call, "running") + " at " + s.Place
}

func (e Entry) describe(peer string) (text string) {
	tag := fmt.Sprint("tag ", e.Tag)
	if e.Tag == Any {
		tag = "any tag"
	}
	switch {
	case e.State == Unmatched:
		text = fmt.Sprintf("%d bytes from %s, %s", e.Bytes, peer, tag)
	case e.Kind == Send:
		text = fmt.Sprintf("send %d bytes to %s, %s", e.Bytes, peer, tag)
	case e.Kind == Receive:
		text = fmt.Sprintf("receive from %s, %s", peer, tag)
	case e.Kind == Probe:
		text = fmt.Sprintf("probe for a message from %s, %s", peer, tag)
	case e.Kind == Reply:
		text = "a reply from " + peer
	case e.Kind == Collective && e.Call == "":
		text = "a non-blocking collective, held up by " + peer
	case e.Kind == Collective:
		text = "held up by " + peer
	default:
		text = e.Text
	}
	if e.Comm != "" {
		text += ", on " + e.Comm
	}
	if e.Optional {
		text += ", among others"
	}
	return text
}

// Lines describes one rank's items, without its number.
func (t Testimony) Lines() (lines []string) {
	for _, g := range fold([]Testimony{t}) {
		g.Size = 0 // Nothing is relative to the rank.
		for _, line := range g.lines() {
			lines = append(lines, strings.ToLower(headings[g.State])+strings.TrimPrefix(line, runs.Ranks([]int{0})))
		}
	}
	return lines
}
