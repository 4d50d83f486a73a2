// Package contest finds the fastest of a few methods by timing them in use. It suits
// choices that depend on the moment, such as on how far apart two cores are.
package contest

const mostMethods = 3

// A Record is what is known of the methods for one job. They count from zero, which is
// the first to be used.
type Record struct {
	// cost is each method's time per byte, or zero if it is untried.
	cost [mostMethods]float64
	best int
	// rested counts each method's rounds since it was last used.
	rested [mostMethods]int
	// trial is being tried for trialLeft more rounds.
	trial     int
	trialLeft int
}

const (
	// trialRounds gives a method one round to warm the caches, and one to count.
	trialRounds = 2
	// A method is tried again when that would cost one part in patience of the
	// time since its last trial, but at most every minRest rounds.
	patience = 50
	minRest  = 16
)

// Choose returns which of a number of methods the next round should use.
func (r *Record) Choose(methods int) int {
	if r.trialLeft > 0 {
		return r.trial
	}
	for m := range methods {
		rest := float64(minRest)
		if r.cost[m] > 0 {
			rest = max(rest, patience*trialRounds*min(r.cost[m]/r.cost[r.best]-1, 20))
		}
		if m != r.best && float64(r.rested[m]) >= rest {
			r.trial, r.trialLeft = m, trialRounds
			return m
		}
	}
	return r.best
}

// Trying reports whether the latest choice was a trial.
func (r *Record) Trying() bool { return r.trialLeft > 0 }

// Note records a round. Costs are running means, but interruptions only ever add
// time: very bad news is discounted, and very good news believed at once.
func (r *Record) Note(m int, cost float64) {
	for other := range mostMethods {
		r.rested[other]++
	}
	r.rested[m] = 0
	weight := 1.0 / 8
	if r.trialLeft > 0 {
		if r.trialLeft--; r.trialLeft > 0 {
			return
		}
		weight = 1.0 / 3
	}
	if old := r.cost[m]; old > 0 && cost > old/2 {
		cost = old + (min(cost, 2*old)-old)*weight
	}
	r.cost[m] = max(cost, 1e-6)
	for m := range mostMethods {
		if r.cost[m] > 0 && r.cost[m] < r.cost[r.best] {
			r.best = m
		}
	}
}
