//go:build !linux

package shm

import (
	"errors"

	"github.com/gompi/gompi/transport"
)

// Backend returns a back end that cannot open devices: they need Linux.
func Backend(Options) transport.Backend {
	return transport.Backend{Name: "shm", Open: func(transport.Config) (transport.Device, error) {
		return nil, errors.ErrUnsupported
	}}
}
