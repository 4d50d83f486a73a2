//go:build linux

package verbs

import (
	"slices"

	"github.com/Mellanox/rdmamap"
)

func (d *device) PortName() string { return d.port.Port.String() }

func (d *device) PortCounters() map[string]uint64 {
	// A driver may have either set, or none.
	standard, _ := rdmamap.GetRdmaSysfsStats(d.port.Device, int(d.port.Number))
	vendors, _ := rdmamap.GetRdmaSysfsHwStats(d.port.Device, int(d.port.Number))
	counters := map[string]uint64{}
	for _, entry := range slices.Concat(standard, vendors) {
		counters[entry.Name] = entry.Value
	}
	return counters
}
