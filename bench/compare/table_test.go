package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMedian(t *testing.T) {
	values := []float64{9, 1, 4, 2}
	assert.Equal(t, 9.0, median(values[:1]))
	assert.Equal(t, 4.0, median(values[:3]))
	assert.Equal(t, 3.0, median(values))
	assert.Equal(t, []float64{9, 1, 4, 2}, values)
}

func TestTable(t *testing.T) {
	at := func(s state, ours float64, peer string, theirs float64, unit string) pair {
		return pair{result{gompi, ours, unit}, result{peer, theirs, unit}, s}
	}
	var out strings.Builder
	writeHeader(&out)
	// The median ratio is not the ratio of the medians.
	writeRow(&out, row{name: "one", target: goal(1.15, 1.5)}, []pair{
		at(near, 0.1, "a", 0.12, "us"), at(near, 0.2, "b", 0.22, "us"), at(near, 0.05, "b", 0.2, "us"),
	})
	writeRow(&out, row{name: "two", target: target{1.1, 1.2, 1.7}}, []pair{
		at(far, 15, "b", 10, "GB/s"), at(near, 30, "a", 20, "GB/s"), at(mixed, 10, "a", 20, "GB/s"),
	})
	writeRow(&out, row{name: "three"}, []pair{at(unknown, 1234.5, "a", 2469, "ms")})
	writeFailure(&out, row{name: "four"})
	assert.Equal(t, `
| Case | State | Pairs | gompi | Best peer | Its value | Ratio | Spread | Must | Aim | Verdict |
| - | - | - | - | - | - | - | - | - | - | - |
| one | near | 3 | 0.100 µs | b | 0.200 µs | 1.20× | 1.10–4.00 | 1.15 | 1.5 | must met |
| two | all | 3 | | | | 1.50× | 0.50–1.50 | 1.1 | 1.7 | must met |
| | near | 1 | 30.0 GB/s | a | 20.0 GB/s | 1.50× | 1.50–1.50 | 1.1 | 1.2 | aim met |
| | far | 1 | 15.0 GB/s | b | 10.0 GB/s | 1.50× | 1.50–1.50 | 1.1 | 1.7 | must met |
| | mixed | 1 | 10.0 GB/s | a | 20.0 GB/s | 0.50× | 0.50–0.50 | 1.1 | 1.7 | **missed** |
| three | unknown | 1 | 1234 ms | a | 2469 ms | 2.00× | 2.00–2.00 | | | |
| four | | 0 | **failed** | | | | | | | |
`, "\n"+regexp.MustCompile(`( ) +|(-)-+`).ReplaceAllString(out.String(), "$1$2"))
}
