package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOwnBaselineTakesThePeersPlace(t *testing.T) {
	m := newMachine()
	m.costs[baseline] = map[state]float64{near: 3}
	r := testRow.againstOwn("shm 1 channel")
	assert.Equal(t, []float64{3, 3}, ratios(t, m.comparer(2), r))
	assert.Equal(t, "gompi baseline baseline gompi", m.history())
	assert.Equal(t, []string{"shm", "1", "channel"}, r.peerCommand())
}

func TestPeersCanRunAnotherCase(t *testing.T) {
	r := testRow.againstPeers("shm 2 rate")
	assert.Equal(t, []float64{2}, ratios(t, newMachine().comparer(1), r))
	assert.Equal(t, []string{"shm", "2", "rate"}, r.peerCommand())
}
