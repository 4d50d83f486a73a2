package mesh

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/gompi/gompi/internal/hostnet"
)

// An address is a random token, which tells a mesh from any other that a dialler
// may reach, followed by the name of a Unix socket or by TCP places.
const tokenSize = 8

func malformed(address []byte) error { return fmt.Errorf("malformed address %q", address) }

// appendPlaces appends addresses that share a port: the port, and then each IP
// address behind its length.
func appendPlaces(b []byte, places []netip.AddrPort) []byte {
	b = binary.BigEndian.AppendUint16(b, places[0].Port())
	for _, p := range places {
		ip := p.Addr().AsSlice()
		b = append(append(b, byte(len(ip))), ip...)
	}
	return b
}

// parsePlaces undoes appendPlaces.
func parsePlaces(b []byte) (places []netip.AddrPort, ok bool) {
	if len(b) <= 2 {
		return nil, false
	}
	port := binary.BigEndian.Uint16(b)
	for b = b[2:]; len(b) > 0; {
		end := 1 + int(b[0])
		ip, ok := netip.AddrFromSlice(b[1:min(end, len(b))])
		if !ok || end > len(b) || len(places) == hostnet.MaxAddresses {
			return nil, false
		}
		places, b = append(places, netip.AddrPortFrom(ip, port)), b[end:]
	}
	return places, true
}
