package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goodOutputs = map[string]result{
	"mpich4-ucx match/n=10000 size=8 ranks=2 threads=1 182.7343 ns\n":               {"mpich4-ucx", 182.7343, "ns"},
	"gompi startup size=0 ranks=16 threads=1 31.020 ms\n":                           {"gompi", 31.02, "ms"},
	"p UCX WARN no device\np rate size=8 ranks=2 threads=1 0.1500 Mmsg/s\np done\n": {"p", 0.15, "Mmsg/s"},
}

var badOutputs = []string{
	"",
	"p rate size=8 ranks=2 threads=1 0.0000 Mmsg/s\n",
	"p rate size=8 ranks=2 threads=1 -1.0000 Mmsg/s\n",
	"p rate size=8 ranks=2 threads=1 inf Mmsg/s\n",
	"p rate size=8 ranks=2 threads=1 1.0000 knots\n",
	"p latency size=8 ranks=2 threads=1 1.0000 us\np latency size=16 ranks=2 threads=1 1.0000 us\n",
}

func TestParseResult(t *testing.T) {
	for output, want := range goodOutputs {
		got, err := parseResult(output)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, output := range badOutputs {
		_, err := parseResult(output)
		assert.Error(t, err, output)
	}
}

func FuzzParseResult(f *testing.F) {
	for output := range goodOutputs {
		f.Add(output)
	}
	for _, output := range badOutputs {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		if r, err := parseResult(output); err == nil {
			assert.Positive(t, r.cost())
		}
	})
}

func TestRatioIsAboveOneWhenGompiIsBetter(t *testing.T) {
	for unit, want := range map[string]float64{"ns": 2, "us": 2, "ms": 2, "GB/s": 0.5, "Mmsg/s": 0.5} {
		p := pair{gompi: result{value: 2, unit: unit}, peer: result{value: 4, unit: unit}}
		assert.Equal(t, want, p.ratio(), unit)
	}
}
