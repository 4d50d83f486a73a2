package tcp

import (
	"math/rand/v2"

	"github.com/gompi/gompi/transport"
)

type region struct {
	mem    []byte
	access transport.Access
}

// Register gives random keys, so that one key tells nothing about another.
func (d *device) Register(buf []byte, access transport.Access) (transport.Region, error) {
	for {
		id := rand.Uint64()
		if _, taken := d.regions[id]; !taken && id != 0 {
			d.regions[id] = region{buf, access}
			return transport.Region{Handle: id, Key: transport.Key{ID: id}}, nil
		}
	}
}

func (d *device) Deregister(r transport.Region) { delete(d.regions, r.Handle) }

// target returns the memory that p may fill. It is looked up anew for each
// read, which is what makes Deregister final in the middle of a piece.
func (d *device) target(p piece) ([]byte, error) {
	r := d.regions[p.key]
	size := uint64(len(r.mem))
	if r.access&transport.Write == 0 || p.offset > size || p.extent > size-p.offset || p.size > p.extent {
		return nil, errTrespass
	}
	return r.mem[p.offset:][:p.size], nil
}
