//go:build linux

package main

import (
	"testing"

	"github.com/gompi/gompi/api/mpi"
)

func TestTransports(t *testing.T) {
	for _, name := range []string{"shm", "tcp"} {
		t.Run(name, func(t *testing.T) { verify(t, kronecker{13, 4, 1}, 3, mpi.WithTransports(name)) })
	}
}
