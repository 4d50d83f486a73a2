//go:build !linux

package watch

import (
	"errors"
	"net"

	"github.com/gompi/gompi/internal/noise"
)

var errNotLinux = errors.New("eBPF needs Linux")

type tracer struct{}

func attach(int) (*tracer, error)                          { return nil, errNotLinux }
func (*tracer) close()                                     {}
func (*tracer) follow(net.Conn) (uint32, error)            { return 0, errNotLinux }
func (*tracer) forget(uint32)                              {}
func (*tracer) intruders(uint32) ([]noise.Intruder, error) { return nil, errNotLinux }
