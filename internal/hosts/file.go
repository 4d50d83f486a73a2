package hosts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// maxFile is the size of the largest host file.
const maxFile = 16 << 20

// ReadFile reads a host file as Open MPI, Hydra or PBS would have it.
func ReadFile(path string) ([]Host, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s: a host file has at most %d MiB", path, maxFile>>20)
	}
	return parseFile(path, string(text))
}

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")
	spacedEquals = regexp.MustCompile(`\s*=\s*`)
)

func parseFile(path, text string) ([]Host, error) {
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s: not UTF-8 text; save it as that", path)
	}
	var l list
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(spacedEquals.ReplaceAllString(line, "=")); len(words) > 0 {
			if err := l.addLine(words); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
		}
	}
	if len(l.hosts) == 0 {
		return nil, errors.New(path + ": names no host")
	}
	return l.hosts, nil
}

func (l *list) addLine(words []string) (err error) {
	var h Host
	var user string
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); strings.ToLower(key) {
		case "slots", "cpu", "count":
			h.Slots, err = parseCount(value)
		case "max_slots", "max-slots":
			h.Max, err = parseCount(value)
		case "user", "username":
			user = value
		default:
			err = fmt.Errorf("%.80q is unknown; a line has one host, then perhaps slots=N, max_slots=N and user=NAME", word)
		}
		if err != nil {
			return err
		}
	}
	return l.addEntry(words[0], h, user)
}
