package contest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	first, second, third = 0, 1, 2
	choices              = mostMethods
)

// costs gives each method's time per byte.
type costs [choices]float64

// play runs rounds, and returns how often each method was used and what all cost.
func (r *Record) play(rounds int, c costs) (uses [choices]int, total float64) {
	for range rounds {
		m := r.Choose(choices)
		r.Note(m, c[m])
		uses[m]++
		total += c[m]
	}
	return uses, total
}

// favouring returns costs of 1 for the method best, and of others for the rest.
func favouring(best int, others float64) costs {
	c := costs{others, others, others}
	c[best] = 1
	return c
}

const (
	// firstTrials is how many rounds it takes to try every method.
	firstTrials = minRest + choices*trialRounds
	// longestRest is that of a method that is far behind.
	longestRest = 4 * patience * trialRounds
)

func TestRecordPicksTheCheapestMethod(t *testing.T) {
	for best := range choices {
		for _, others := range []float64{1.05, 2, 100} {
			var r Record
			r.play(firstTrials, favouring(best, others))
			assert.Equal(t, best, r.best, "others cost %v", others)
		}
	}
}

func TestRecordFollowsAChange(t *testing.T) {
	for _, change := range []struct {
		name   string
		after  costs
		rounds int
	}{
		{"the best slows down", costs{10, 5, 3}, 16},
		{"another speeds up", costs{1, 5, 0.5}, longestRest},
	} {
		var r Record
		r.play(1000, costs{1, 5, 3})
		require.Equal(t, first, r.best)
		r.play(change.rounds, change.after)
		assert.Equal(t, third, r.best, change.name)
	}
}

func TestTrialsCostLittle(t *testing.T) {
	const rounds = 20000
	for _, others := range []float64{1, 1.1, 1.5, 2, 5} {
		t.Run(fmt.Sprint(others), func(t *testing.T) {
			var r Record
			r.play(firstTrials, favouring(second, others))
			uses, total := r.play(rounds, favouring(second, others))
			assert.LessOrEqual(t, total/rounds, 1+float64(choices-1)/patience)
			for m := range choices {
				assert.GreaterOrEqual(t, uses[m], rounds/longestRest, "method %d is still tried", m)
			}
		})
	}
}

func TestRecordIgnoresOneOutlier(t *testing.T) {
	c := favouring(third, 1.5)
	for when := range 100 {
		var r Record
		r.play(firstTrials+when, c)
		r.Note(r.Choose(choices), 1000)
		assert.Equal(t, third, r.best, "after %d rounds", when)
	}
}

func TestTrialDoesNotCountItsColdRound(t *testing.T) {
	var r Record
	r.play(minRest, costs{2})
	for _, cost := range []float64{50, 1} {
		require.Equal(t, second, r.Choose(choices))
		r.Note(second, cost)
	}
	assert.Equal(t, second, r.best)
}
