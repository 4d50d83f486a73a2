package hostnet

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func busyHost() []address {
	at := netip.MustParsePrefix
	return []address{
		{at("127.0.0.1/8"), "lo", 0},
		{at("172.17.0.1/16"), "docker0", 10_000},
		{at("169.254.0.2/16"), "usb0", 0},
		{at("2001:db8::1/64"), "eth0", 1000},
		{at("2001:db8::77/64"), "eth0", 1000},
		{at("192.0.2.1/24"), "eth0", 1000},
		{at("10.1.0.1/16"), "ib0", 100_000},
	}
}

func TestChoose(t *testing.T) {
	for choice, want := range map[string]string{
		"":                   "[10.1.0.1 192.0.2.1 2001:db8::1 172.17.0.1 169.254.0.2]",
		"eth0":               "[192.0.2.1]",
		"eth7 , docker0,ib0": "[172.17.0.1]",
		"2001:db8::/32":      "[2001:db8::1]",
		"2001:db8::77":       "[2001:db8::77]",
		"192.0.2.9/24":       "[192.0.2.1]",
		"lo":                 "[127.0.0.1]",
	} {
		require.True(t, CheckInterface(choice), choice)
		got, err := choose(busyHost(), choice)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(got), choice)
	}
	_, err := choose(busyHost(), "eth7")
	assert.Regexp(t, `GOMPI_TCP_INTERFACE="eth7".*ib0 10.1.0.1/16`, err)
	_, err = choose(busyHost()[:1], "")
	assert.ErrorContains(t, err, "no address")
	for _, bad := range []string{"eth0,", "10.0.0.0/33", "10.0/8", "eth0 eth1"} {
		assert.False(t, CheckInterface(bad), bad)
	}
}

func TestOrder(t *testing.T) {
	var own []netip.Prefix
	for _, a := range busyHost() {
		own = append(own, a.Prefix)
	}
	for want, remote := range map[string][]string{
		"[192.0.2.2:7 198.51.100.2:7]": {"198.51.100.2:7", "172.17.0.1:7", "192.0.2.2:7"},
		"[10.1.0.1:7 172.17.0.1:7]":    {"10.1.0.1:7", "172.17.0.1:7"},
	} {
		var addresses []netip.AddrPort
		for _, text := range remote {
			addresses = append(addresses, netip.MustParseAddrPort(text))
		}
		assert.Equal(t, want, fmt.Sprint(order(own, addresses)))
	}
}
