package main

import "slices"

// A summary describes a row's pairs in one state, or in all.
type summary struct {
	state state
	pairs int
	// gompi and peer hold median values. The peer's name is that of the most
	// frequent winner. Both are zero if the pairs differ in state.
	gompi, peer            result
	ratio, lowest, highest float64 // The ratios' median and range.
}

// anyState marks the summary of pairs that differ in state.
const anyState state = "all"

// summarize describes the pairs as a whole and then, if they differ in state,
// those of each state.
func summarize(pairs []pair) []summary {
	var parts []summary
	for _, s := range []state{near, far, mixed, unknown} {
		if part := slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return p.state != s }); len(part) > 0 {
			parts = append(parts, summarizeState(part))
		}
	}
	if len(parts) == 1 {
		return parts
	}
	return append([]summary{summarizeRatios(anyState, pairs)}, parts...)
}

func summarizeRatios(s state, pairs []pair) summary {
	ratios := column(pairs, pair.ratio)
	return summary{state: s, pairs: len(pairs), ratio: median(ratios), lowest: slices.Min(ratios), highest: slices.Max(ratios)}
}

func summarizeState(pairs []pair) summary {
	s := summarizeRatios(pairs[0].state, pairs)
	s.gompi, s.peer = pairs[0].gompi, pairs[0].peer
	s.gompi.value = median(column(pairs, func(p pair) float64 { return p.gompi.value }))
	s.peer.value = median(column(pairs, func(p pair) float64 { return p.peer.value }))
	wins := map[string]int{}
	for _, p := range pairs {
		if wins[p.peer.config]++; wins[p.peer.config] > wins[s.peer.config] {
			s.peer.config = p.peer.config
		}
	}
	return s
}

func column(pairs []pair, of func(pair) float64) []float64 {
	values := make([]float64, len(pairs))
	for i, p := range pairs {
		values[i] = of(p)
	}
	return values
}

func median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// aim returns the aim in state s: the higher one, unless s tells which.
func (t target) aim(s state) float64 {
	switch s {
	case near:
		return t.aimNear
	case far:
		return t.aimFar
	}
	return max(t.aimNear, t.aimFar)
}
