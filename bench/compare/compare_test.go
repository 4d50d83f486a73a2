package main

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A machine is a runner whose states and failures follow a script.
type machine struct {
	costs map[string]map[state]float64
	state func(run int) state // The state in which each run starts.
	fails func(run int, config string) bool
	ran   []string
}

func newMachine() *machine {
	return &machine{
		costs: map[string]map[state]float64{
			gompi:  {near: 1, far: 3},
			"a":    {near: 2, far: 18},
			"b":    {near: 6, far: 9},
			"slow": {near: 100, far: 300},
		},
		state: func(int) state { return near },
		fails: func(int, string) bool { return false },
	}
}

func (m *machine) probe() state { return m.state(len(m.ran)) }

func (m *machine) peers(context.Context, row) ([]string, error) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.costs)), func(s string) bool { return s == gompi }), nil
}

func (m *machine) run(_ context.Context, _ row, config string, _ time.Duration) (result, error) {
	res, failed := result{config, m.costs[config][m.probe()], "us"}, m.fails(len(m.ran), config)
	m.ran = append(m.ran, config)
	if failed {
		return result{}, errors.New(config + " broke")
	}
	return res, nil
}

func (m *machine) comparer(pairs int) *comparer {
	quiet := log.New(io.Discard, "", 0)
	return &comparer{runner: m, probe: m.probe, pairs: pairs, log: quiet, trace: quiet}
}

func (m *machine) history() string { return strings.Join(m.ran, " ") }

var testRow = newRow("row", "shm 2 latency", target{})

func ratios(t *testing.T, c *comparer, r row) []float64 {
	t.Helper()
	pairs, err := c.compare(t.Context(), r)
	require.NoError(t, err)
	return column(pairs, pair.ratio)
}

func TestPairsAlternateAfterOneScreening(t *testing.T) {
	m := newMachine()
	c := m.comparer(3)
	assert.Equal(t, []float64{2, 2, 2}, ratios(t, c, testRow))
	assert.Equal(t, "a b slow gompi a a gompi gompi a", m.history())

	m.ran = nil
	ratios(t, c, newRow("alloc", "shm 2 latency alloc=1", target{}))
	assert.Equal(t, "gompi a a gompi gompi a", m.history(), "the peers' command is the same")
}

func TestEachStateHasItsOwnBestPeer(t *testing.T) {
	m := newMachine()
	m.state = func(run int) state {
		if run < 6 {
			return near
		}
		return far
	}
	assert.Equal(t, []float64{2, 3, 3}, ratios(t, m.comparer(3), testRow))
	assert.Equal(t, "a b slow gompi a a b a gompi gompi b a", m.history(), "a poor first run is confirmed")
}

func TestRepeatsAreBounded(t *testing.T) {
	m := newMachine()
	m.state = func(run int) state { return []state{near, far}[run%2] }
	pairs, err := m.comparer(2).compare(t.Context(), testRow)
	require.NoError(t, err)
	require.Len(t, pairs, 2)
	for _, p := range pairs {
		assert.Equal(t, mixed, p.state)
	}
	assert.Equal(t, 4, strings.Count(m.history(), gompi))
}

func TestChosenPeersRunInEveryPair(t *testing.T) {
	m := newMachine()
	c := m.comparer(2)
	c.only = regexp.MustCompile("b|slow")
	assert.Equal(t, []float64{6, 6}, ratios(t, c, testRow))
	assert.Equal(t, "gompi b slow slow b gompi", m.history())

	c.only = regexp.MustCompile("none")
	_, err := c.compare(t.Context(), testRow)
	assert.ErrorContains(t, err, "matches none of a, b, slow")
}

func TestFailures(t *testing.T) {
	for name, tt := range map[string]struct {
		fails     func(run int, config string) bool
		ratio     float64
		err, note string
	}{
		"in screening": {fails: func(_ int, c string) bool { return c == "a" }, ratio: 6, note: "left out a"},
		"once":         {fails: func(run int, _ string) bool { return run == 4 }, ratio: 2},
		"every pair":   {fails: func(run int, c string) bool { return run > 2 && c == "a" }, err: "a broke"},
		"every peer":   {fails: func(_ int, c string) bool { return c != gompi }, err: "no peer passed"},
		"gompi, once":  {fails: func(run int, _ string) bool { return run == 3 }, err: "gompi broke"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine()
			m.fails = tt.fails
			c := m.comparer(2)
			var notes strings.Builder
			c.log = log.New(&notes, "", 0)
			if tt.err != "" {
				_, err := c.compare(t.Context(), testRow)
				assert.ErrorContains(t, err, tt.err)
				return
			}
			assert.Equal(t, []float64{tt.ratio, tt.ratio}, ratios(t, c, testRow))
			assert.Contains(t, notes.String(), tt.note)
		})
	}
}

func TestContenders(t *testing.T) {
	f := newField()
	record := func(s state, config string, cost float64) { f.record(result{config, cost, "us"}, s) }
	record(near, "second", 13)
	record(near, "first", 10)
	record(near, "third", 16)
	record(mixed, "unsure", 35)
	record(far, "slow", 45)
	assert.Equal(t, []string{"first", "second", "third", "unsure"}, f.contenders(near))
	assert.Equal(t, []string{"slow", "second", "first", "third", "unsure"}, f.contenders(far))

	record(near, "second", 12)
	record(near, "first", 50)
	record(near, "third", 16)
	record(near, "unsure", 30)
	assert.Equal(t, []string{"first"}, f.contenders(near), "a second run narrows the margin, and one bad run is noise")

	for _, config := range []string{"x", "y", "z"} {
		record(near, config, 11)
	}
	assert.Equal(t, []string{"first", "x"}, f.contenders(near))

	for _, cost := range []float64{3, 20, 20} {
		record(near, "fluke", cost)
	}
	assert.Equal(t, []string{"first", "x"}, f.contenders(near), "so is one good run")
}

func TestProbe(t *testing.T) {
	cores := allowedCores()
	low, high := far, near
	if len(cores) < 2 || runtime.GOMAXPROCS(0) < 2 {
		low, high = unknown, unknown
	}
	assert.Equal(t, low, probe(0))
	assert.Equal(t, high, probe(time.Hour))
	assert.Equal(t, cores, allowedCores(), "no pinned thread is reused")
}
