package nodelist

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"a":                  "a",
		"n[1-2]":             "n1 n2",
		"login,n[08-10,3],z": "login n08 n09 n10 n3 z",
		"r[1-2]n[1,5].ib":    "r1n1.ib r1n5.ib r2n1.ib r2n5.ib",
		"10.0.0.[9-10]":      "10.0.0.9 10.0.0.10",
	} {
		got, err := Expand(list)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(want), got)
	}
	for list, want := range map[string]string{
		"": "empty", "a,,b": "empty", "n[1-2": "brackets", "n1]": "brackets", "n[]": "no range", "n[3-1]": "no range",
		"n[a-c]": "no range", "n[0-4000000000]": "more than", "n[1-999]m[1-999]": "more than", strings.Repeat("x", 300): "too long",
	} {
		_, err := Expand(list)
		assert.ErrorContains(t, err, want, list)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("login,r[1-2]n[08-10,3].ib")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil {
			return
		}
		require.NotEmpty(t, names)
		require.LessOrEqual(t, len(names), Max)
		for _, name := range names {
			require.False(t, name == "" || strings.ContainsAny(name, "[],"), name)
		}
	})
}
