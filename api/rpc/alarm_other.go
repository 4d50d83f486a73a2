//go:build !linux

package rpc

import (
	"math"
	"time"
)

type alarm struct{ timer *time.Timer }

func newAlarm(ring func()) (*alarm, error) { return &alarm{time.AfterFunc(math.MaxInt64, ring)}, nil }

func (a *alarm) set(after time.Duration) { a.timer.Reset(after) }

func (a *alarm) close() { a.timer.Stop() }
