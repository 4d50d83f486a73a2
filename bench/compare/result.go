package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A result is what one run of one configuration reported.
type result struct {
	config string
	value  float64 // Positive.
	unit   string
}

// cost puts the value on a scale where less is better.
func (r result) cost() float64 {
	if strings.HasSuffix(r.unit, "/s") {
		return 1 / r.value
	}
	return r.value
}

var resultLine = regexp.MustCompile(`(?m)^(\S+) \S+ size=\d+ ranks=\d+ threads=\d+ (\d+\.\d+) (ns|us|ms|Mmsg/s|GB/s)$`)

// parseResult finds the one result in the output of the peers script, which
// may also hold a library's warnings.
func parseResult(output string) (result, error) {
	lines := resultLine.FindAllStringSubmatch(output, -1)
	if len(lines) != 1 {
		return result{}, fmt.Errorf("want one result, found %d in %q", len(lines), output)
	}
	line := lines[0]
	value, err := strconv.ParseFloat(line[2], 64)
	if err != nil || value == 0 {
		return result{}, fmt.Errorf("no usable value in %q", line[0])
	}
	return result{config: line[1], value: value, unit: line[3]}, nil
}
