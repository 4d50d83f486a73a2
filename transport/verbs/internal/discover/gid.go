package discover

import (
	"fmt"
	"math"
	"net/netip"
	"strconv"
)

// A GID is an entry in a port's table of global addresses.
type GID struct {
	Index uint8
	Addr  netip.Addr
}

func (g GID) String() string { return fmt.Sprintf("GID %d (%s)", g.Index, g.Addr.Unmap()) }

// GID returns the port's entry at index.
func (p Port) GID(index uint8) (GID, error) {
	addr, err := netip.ParseAddr(attribute(p.path("gids", strconv.Itoa(int(index)))))
	// An unused entry of an InfiniBand port holds just the subnet's prefix.
	if err != nil || addr.IsUnspecified() || addr == netip.MustParseAddr("fe80::") {
		return GID{}, fmt.Errorf("port %s has no GID at index %d", p, index)
	}
	return GID{index, addr}, nil
}

// BestGID returns the entry most likely to reach other hosts. For RoCE that is
// version 2 before version 1, then routable before link-local, then IPv4.
func (p Port) BestGID() (GID, error) {
	if !p.Ethernet {
		return p.GID(0)
	}
	const v2, routable, ipv4 = 4, 2, 1
	best, bestScore := GID{}, -1
	for i := 0; i <= math.MaxUint8 && bestScore < v2|routable|ipv4; i++ {
		gid, err := p.GID(uint8(i))
		if err != nil {
			continue
		}
		score := 0
		if attribute(p.path("gid_attrs", "types", strconv.Itoa(i))) == "RoCE v2" {
			score |= v2
		}
		if !gid.Addr.IsLinkLocalUnicast() {
			score |= routable
		}
		if gid.Addr.Is4In6() {
			score |= ipv4
		}
		if score > bestScore {
			best, bestScore = gid, score
		}
	}
	if bestScore < 0 {
		return GID{}, fmt.Errorf("port %s has no GID; give its network interface an IP address", p)
	}
	return best, nil
}
