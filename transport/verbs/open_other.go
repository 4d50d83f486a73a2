//go:build !linux

package verbs

import (
	"fmt"

	"github.com/gompi/gompi/transport"
)

func opener(Options) func(transport.Config) (transport.Device, error) {
	return func(transport.Config) (transport.Device, error) {
		return nil, fmt.Errorf("verbs: needs Linux: %w", ErrNoDevice)
	}
}
