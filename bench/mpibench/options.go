package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	maxThreads = 64
	maxCount   = 1 << 27
)

// options is a parsed command line.
type options struct {
	name        string // The case.
	label       string // The case and its options, as reported.
	sizes       []int  // In bytes; the case runs once for each.
	threads     int
	n           int // Zero leaves it to the case.
	rows, cols  int // Likewise.
	touch       bool
	comms       bool
	unexpected  bool
	alloc       bool
	get, create bool
	part        int
	traffic     trafficOptions
	cpuProfile  string
	// These choose the form of a collective.
	nonblocking, varied bool
	// These choose the communicator: goroutines, if not zero, is its ranks per process.
	goroutines     int
	stream, assert bool
}

// parseOptions parses CASE [key=value...].
func parseOptions(args []string) (options, error) {
	if len(args) == 0 || cases[args[0]].run == nil {
		names := strings.Join(slices.Sorted(maps.Keys(cases)), ", ")
		return options{}, fmt.Errorf("usage: mpibench CASE [key=value...], where CASE is one of %s", names)
	}
	o := options{name: args[0], label: args[0], sizes: []int{wordSize}, threads: 1}
	keys := slices.Concat(cases[o.name].keys, []string{"multiple", "cpuprofile", "goroutines", "stream", "assert"})
	for _, arg := range args[1:] {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || value == "" {
			return options{}, fmt.Errorf("option %q is not key=value", arg)
		}
		if !slices.Contains(keys, key) {
			return options{}, fmt.Errorf("unknown option %q: %s takes %s", key, o.name, strings.Join(keys, ", "))
		}
		if err := o.set(key, value); err != nil {
			return options{}, fmt.Errorf("option %s: %w", key, err)
		}
	}
	return o, nil
}

func (o *options) set(key, value string) (err error) {
	switch key {
	case "size":
		o.sizes, err = parseSizes(value)
	case "threads":
		o.threads, err = parseNumber(value, 1, maxThreads)
	case "cpuprofile":
		o.cpuProfile = value
	case "n":
		o.n, err = o.labelled(key, value, 1, maxCount)
	case "rows":
		o.rows, err = o.labelled(key, value, 1, 1<<12)
	case "cols":
		o.cols, err = o.labelled(key, value, 1, 1<<15)
	case "touch":
		o.touch, err = o.toggle(key, value)
	case "comms":
		o.comms, err = o.toggle(key, value)
	case "unexpected":
		o.unexpected, err = o.toggle(key, value)
	case "get":
		o.get, err = o.toggle(key, value)
	case "create":
		o.create, err = o.toggle(key, value)
	case "nonblocking":
		o.nonblocking, err = o.toggle(key, value)
	case "varied":
		o.varied, err = o.toggle(key, value)
	case "alloc":
		o.alloc, err = o.toggle(key, value)
	case "goroutines":
		o.goroutines, err = o.labelled(key, value, 0, maxThreads)
	case "stream":
		o.stream, err = o.toggle(key, value)
	case "assert":
		o.assert, err = o.toggle(key, value)
	case "part":
		o.part, err = o.labelled(key, value, 0, partCommunication)
	case "bytes":
		o.traffic.bytes, err = o.labelled(key, value, 1, maxTrafficBytes)
	case "skew":
		o.traffic.skew, err = o.labelled(key, value, 0, maxSkew)
	case "multiple", "pack": // Every call is safe from any goroutine, and there is one way to copy.
		_, err = o.toggle(key, value)
	default:
		*o.traffic.toggles()[key], err = o.toggle(key, value)
	}
	return err
}

// labelled parses an option that shows in the label unless it is zero.
func (o *options) labelled(key, value string, lo, hi int) (int, error) {
	n, err := parseNumber(value, lo, hi)
	if n != 0 {
		o.label += fmt.Sprintf("/%s=%d", key, n)
	}
	return n, err
}

func (o *options) toggle(key, value string) (bool, error) {
	n, err := o.labelled(key, value, 0, 1)
	return n == 1, err
}

func parseSizes(list string) ([]int, error) {
	var sizes []int
	for s := range strings.SplitSeq(list, ",") {
		size, err := parseNumber(s, wordSize, maxWindowBytes)
		if err != nil {
			return nil, err
		}
		if size%wordSize != 0 {
			return nil, fmt.Errorf("%d is not a multiple of %d", size, wordSize)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

func parseNumber(s string, lo, hi int) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < lo || n > hi {
		return 0, fmt.Errorf("%q is not a number from %d to %d", s, lo, hi)
	}
	return n, nil
}
