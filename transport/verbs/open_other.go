//go:build !linux

package verbs

import (
	"fmt"

	"github.com/gompi/gompi/transport"
)

var errNotLinux = fmt.Errorf("verbs: needs Linux: %w", ErrNoDevice)

func opener(Options) func(transport.Config) (transport.Device, error) {
	return func(transport.Config) (transport.Device, error) { return nil, errNotLinux }
}

func (Options) selfTest() ([]Verdict, error) { return nil, errNotLinux }
