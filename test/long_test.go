//go:build long

package test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
)

const long = true

var beyond32Bits = define("beyond-32-bits", func(world *mpi.Comm, _ []string) error {
	p, buf := newPattern(0), make([]byte, 1<<32+17)
	if world.Rank() == 0 {
		p.fill(buf)
	}
	for _, size := range []int{1<<31 + 17, len(buf)} {
		if world.Rank() == 0 {
			check(mpi.Send(world, buf[:size], 1, 0))
			continue
		}
		clear(buf[:size])
		if count := must(mpi.Recv(world, buf, 0, 0)).Count; count != size {
			return fmt.Errorf("received %d bytes of %d", count, size)
		}
		check(p.verify(buf[:size]))
	}
	return nil
})

func TestCountsBeyond32Bits(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		assert.Empty(t, launch(t, 2, transport, beyond32Bits).succeed())
	})
}
