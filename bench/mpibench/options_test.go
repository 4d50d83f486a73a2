package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseOptions(t *testing.T) {
	got, err := parseOptions([]string{"match", "unexpected=1", "size=8,64", "alloc=0", "n=7", "cpuprofile=a=b c"})
	require.NoError(t, err)
	assert.Equal(t, options{
		name: "match", label: "match/unexpected=1/n=7", sizes: []int{8, 64},
		threads: 1, n: 7, unexpected: true, cpuProfile: "a=b c",
	}, got)
}

var badOptions = map[string]string{
	"":                      "usage",
	"lateny":                "latency",
	"latency size":          "not key=value",
	"latency cpuprofile=":   "not key=value",
	"latency touch=1":       `unknown option "touch"`,
	"barrier alloc=1":       `unknown option "alloc"`,
	"latency size=12":       "not a multiple of 8",
	"latency size=0":        "from 8 to 67108864",
	"latency size=8,":       "option size",
	"mtrate threads=65":     "from 1 to 64",
	"bandwidth touch=2":     "from 0 to 1",
	"reducelocal n=several": "option n",
}

func TestBadOptions(t *testing.T) {
	for line, want := range badOptions {
		_, err := parseOptions(strings.Fields(line))
		assert.ErrorContains(t, err, want, line)
	}
}

func FuzzParseOptions(f *testing.F) {
	f.Add("mtrate threads=8 comms=1 size=8,16")
	for line := range badOptions {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		o, err := parseOptions(strings.Fields(line))
		if err != nil {
			return
		}
		assert.Contains(t, cases, o.name)
		assert.Positive(t, o.threads)
		assert.NotEmpty(t, o.sizes)
		for _, size := range o.sizes {
			assert.Positive(t, (&bench{words: size / wordSize}).window())
		}
	})
}
