package settings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A value is a field of Settings, whatever its type.
type value interface {
	parse(s *Settings, text string) bool
	valid(s *Settings) bool
	format(s *Settings) string
}

type field[T any] struct {
	in    func(*Settings) *T
	read  func(string) (T, error)
	allow func(T) bool
}

func (f field[T]) parse(s *Settings, text string) bool {
	v, err := f.read(text)
	*f.in(s) = v
	return err == nil
}

func (f field[T]) valid(s *Settings) bool    { return f.allow(*f.in(s)) }
func (f field[T]) format(s *Settings) string { return fmt.Sprint(*f.in(s)) }

func between[T cmp.Ordered](low, high T) func(T) bool {
	return func(v T) bool { return low <= v && v <= high }
}

// orAuto extends a parser with the word "auto".
func orAuto[T any](auto T, read func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if strings.EqualFold(text, "auto") {
			return auto, nil
		}
		return read(text)
	}
}

func parseText(text string) (string, error) { return text, nil }

func parseIndex(text string) (*uint8, error) {
	n, err := strconv.ParseUint(text, 10, 8)
	return new(uint8(n)), err
}

// parseList splits at commas and drops repeats.
func parseList(text string) ([]string, error) {
	var names []string
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		if name = strings.TrimSpace(name); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// parseSize reads a whole number of bytes. All units are powers of 1,024.
func parseSize(text string) (int, error) {
	text = strings.ToLower(text)
	number := strings.TrimRight(text, "kmgtib")
	var shift int
	switch text[len(number):] {
	case "", "b":
	case "k", "kb", "kib":
		shift = 10
	case "m", "mb", "mib":
		shift = 20
	case "g", "gb", "gib":
		shift = 30
	case "t", "tb", "tib":
		shift = 40
	default:
		return 0, strconv.ErrSyntax
	}
	n, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil {
		return 0, err
	}
	if n > math.MaxInt>>shift || n < math.MinInt>>shift {
		return 0, strconv.ErrRange
	}
	return n << shift, nil
}
