//go:build race

package racesync

// Enabled reports whether the race detector is built in.
const Enabled = true
