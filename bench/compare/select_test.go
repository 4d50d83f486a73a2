package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func selectNames(t *testing.T, args ...string) []string {
	t.Helper()
	rows, err := selectRows(args)
	require.NoError(t, err)
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

func TestSelectRows(t *testing.T) {
	for args, want := range map[string]string{
		"shm/latency":          "shm/latency",
		"shm/latency-1":        "shm/latency-1k shm/latency-1m",
		"rate":                 "shm/rate tcp/rate shm/stream-rate",
		"tcp":                  "tcp/latency tcp/rate tcp/bandwidth tcp/burst",
		"shm/barrier":          "shm/barrier-n2 shm/barrier-n8",
		"startup dup":          "shm/startup shm/dup",
		"tcp/burst burst":      "tcp/burst shm/burst",
		"tcp/allreduce-1m-n8 ": "tcp/allreduce-1m-n8",
	} {
		assert.Equal(t, strings.Fields(want), selectNames(t, strings.Fields(args)...), args)
	}
	assert.Len(t, selectNames(t), len(standardRows()))
}

func TestEveryRowCanBeNamed(t *testing.T) {
	for _, r := range allRows() {
		rows, err := lookUp(r.name)
		require.NoError(t, err)
		assert.Equal(t, []row{r}, rows)
		assert.Regexp(t, adHoc, strings.Join(r.command, " "))
	}
}

func TestAdHocRow(t *testing.T) {
	rows, err := lookUp(" shm 2  latency alloc=1 size=4096 cpuprofile=/tmp/p")
	require.NoError(t, err)
	require.Len(t, rows, 1)
	assert.Equal(t, []string{"shm", "2", "latency", "size=4096"}, rows[0].peerCommand())
	assert.Equal(t, []string{"shm", "2", "latency", "alloc=1", "size=4096", "cpuprofile=/tmp/p"}, rows[0].command)
}

var badSelections = []string{"nothing", "udp 2 rate", "shm 0 rate", "shm 2", "shm 2 rate size", "shm 2 rate size=8,16"}

func TestBadSelections(t *testing.T) {
	for _, arg := range badSelections {
		_, err := selectRows([]string{"rate", arg})
		assert.ErrorContains(t, err, arg)
	}
}

func FuzzLookUp(f *testing.F) {
	for _, arg := range append(badSelections, "shm", "local", "tcp 2 rate size=8") {
		f.Add(arg)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		rows, err := lookUp(arg)
		assert.Equal(t, err == nil, len(rows) > 0)
		for _, r := range rows {
			if assert.Equal(t, r.command[:2], r.peerCommand()[:2]); r.rival == nil {
				assert.Equal(t, r.benchmark(), r.peerCommand()[2])
			}
		}
	})
}
