// Package runs writes sets of numbers briefly, for people.
package runs

import (
	"fmt"
	"slices"
	"strings"
)

// Format writes numbers as at most 16 runs, such as "0-3,7".
func Format(numbers []int) string {
	const most = 16
	var runs []string
	for rest := slices.Compact(slices.Sorted(slices.Values(numbers))); len(rest) > 0; {
		if len(runs) == most {
			return fmt.Sprintf("%s and %d more", strings.Join(runs, ","), len(rest))
		}
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		run := fmt.Sprint(rest[0])
		if n > 1 {
			run += fmt.Sprint("-", rest[n-1])
		}
		runs, rest = append(runs, run), rest[n:]
	}
	return strings.Join(runs, ",")
}

// Ranks writes one or more ranks, as in "rank 2" or "ranks 0-3,7".
func Ranks(ranks []int) string {
	if slices.Min(ranks) == slices.Max(ranks) {
		return "rank " + Format(ranks)
	}
	return "ranks " + Format(ranks)
}
