//go:build !linux

package hostnet

import (
	"fmt"
	"hash/fnv"
	"os"
)

// Identify returns a number that the ranks on one host have in common. No memory
// is shared on this system, so the host's name will do.
func Identify([]byte) (id uint64, release func(), err error) {
	name, err := os.Hostname()
	if err != nil {
		return 0, nil, fmt.Errorf("find the ranks on this host: %w", err)
	}
	hash := fnv.New64()
	hash.Write([]byte(name))
	return hash.Sum64(), func() {}, nil
}
