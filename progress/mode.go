package progress

import (
	"github.com/gompi/gompi/internal/settings"
)

// A Mode says who makes a device's progress while no call is doing so.
type Mode = settings.Progress

const (
	// Background has a goroutine that sleeps until there is traffic.
	Background = settings.Background
	// Polling has a goroutine that polls all the time, and calls the handlers. It
	// answers fastest, and costs a core.
	Polling = settings.Polling
	// Manual has nobody: operations move only in [Device.Progress], and while a
	// call of the rank tests or waits.
	Manual = settings.Manual
)

// SetProgress changes the device's mode, which starts as [WithProgress] says.
func (dev *Device) SetProgress(m Mode) error {
	switch rank := dev.d.engine.rank; {
	case m != Background && m != Polling && m != Manual:
		return badArgument("mode %d is unknown", m).in(rank, "set a device's mode")
	case dev.closed.Load(): // It may be another user's by now.
		return localCause(ErrClosed).in(rank, "set a device's mode")
	}
	dev.d.changeMode(m)
	return nil
}

func (d *device) changeMode(m Mode) {
	d.lock.Lock()
	defer d.lock.Unlock()
	d.setMode(m)
	d.endRest()
	d.handOver()
}

func (d *device) mode() Mode { return Mode(d.progress.Load()) }

func (d *device) setMode(m Mode) {
	d.progress.Store(uint32(m))
	d.summon()
}

// entrust counts something that a caller waits for and does not poll for, until
// reclaim. It may depend on any device, so even manual ones are served meanwhile.
func (d *device) entrust() {
	if d.awaited++; d.engine.awaited.Add(1) == 1 {
		for _, other := range d.engine.allDevices() {
			if other.mode() == Manual {
				other.endRest()
			}
		}
	}
}

func (d *device) reclaim() {
	d.awaited--
	d.handedBack = d.awaited == 0
	d.engine.awaited.Add(-1)
}

// resting reports whether the background goroutine must leave the device alone,
// and wait for endRest.
func (d *device) resting() bool {
	return d.mode() == Manual && d.engine.awaited.Load() == 0 && !d.closing
}

func (d *device) endRest() {
	select {
	case d.rest <- struct{}{}:
	default:
	}
}
