// Package nodelist reads Slurm's short form for lists of hosts, such as
// "login,rack[1-2]n[01-16,20]".
package nodelist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Max is the most names that a list may stand for.
const Max = 1 << 16

// The longest name, and the longest number in one.
const maxName, maxDigits = 255, 10

var (
	errTooMany  = fmt.Errorf("more than %d hosts", Max)
	errBrackets = errors.New("the brackets do not match")
	errLong     = errors.New("a name is too long")
	errEmpty    = errors.New("a name is empty")
)

// Split cuts a list at the commas that are outside brackets.
func Split(list string) []string {
	var entries []string
	start, inside := 0, false
	for i, c := range list {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			entries, start = append(entries, list[start:i]), i+1
		}
	}
	return append(entries, list[start:])
}

// Expand returns the names that a list stands for, in order: at least one.
func Expand(list string) ([]string, error) {
	var names []string
	for _, entry := range Split(list) {
		more, err := expandEntry(entry, Max-len(names))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", entry, err)
		}
		names = append(names, more...)
	}
	return names, nil
}

func expandEntry(entry string, room int) ([]string, error) {
	names := []string{""}
	for rest := entry; rest != ""; {
		var text, ranges string
		var open, closed bool
		text, rest, open = strings.Cut(rest, "[")
		ranges, rest, closed = strings.Cut(rest, "]")
		if open != closed || strings.Contains(text, "]") {
			return nil, errBrackets
		}
		numbers := []string{""}
		if open {
			var err error
			if numbers, err = expandRanges(ranges); err != nil {
				return nil, err
			}
		}
		if len(names)*len(numbers) > room {
			return nil, errTooMany
		}
		if len(names[0])+len(text) > maxName {
			return nil, errLong
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				longer = append(longer, name+text+number)
			}
		}
		names = longer
	}
	if names[0] == "" {
		return nil, errEmpty
	}
	return names, nil
}

// expandRanges keeps the width of each range's first number, as in 08-10.
func expandRanges(ranges string) ([]string, error) {
	var numbers []string
	for r := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(r, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 32)
		high, highErr := strconv.ParseUint(last, 10, 32)
		if lowErr != nil || highErr != nil || low > high || len(first) > maxDigits {
			return nil, fmt.Errorf("%.40q is no range such as 1-4", r)
		}
		if uint64(len(numbers))+high-low >= Max {
			return nil, errTooMany
		}
		for n := low; n <= high; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(first), n))
		}
	}
	return numbers, nil
}
