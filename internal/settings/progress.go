package settings

import (
	"slices"
	"strconv"
	"strings"
)

// Progress says who makes a device's progress while no call does.
type Progress uint8

// Package progress describes each.
const (
	Background Progress = iota
	Polling
	Manual
)

var progressNames = []string{"background", "polling", "manual"}

func (p Progress) String() string {
	if p > Manual {
		return strconv.Itoa(int(p))
	}
	return progressNames[p]
}

// parseProgress returns a value out of range for an unknown name.
func parseProgress(text string) (Progress, error) {
	return Progress(slices.Index(progressNames, strings.ToLower(text))), nil
}
