//go:build linux

package verbs

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

func TestAgree(t *testing.T) {
	d := &device{attributes: provider.Attributes{MaxReadsOut: 8}}
	gid := func(s string) [16]byte { return netip.MustParseAddr(s).As16() }
	mine := hello{QP: 1, PSN: 10, LID: 100, GID: gid("fe80::1"), MTU: 5, ReadsIn: 16}
	theirs := hello{QP: 2, PSN: 20, LID: 200, GID: gid("fe80::2"), MTU: 3, ReadsIn: 4}

	c, err := d.agree(mine, theirs)
	require.NoError(t, err)
	assert.Equal(t, provider.Connection{
		Route: provider.Route{LID: 200, GID: theirs.GID},
		MTU:   3, RemoteQP: 2, SendPSN: 10, ReceivePSN: 20, ReadsOut: 4, ReadsIn: 16,
	}, c, "InfiniBand is routed by LID")

	for why, change := range map[string]func(mine, theirs *hello){
		"RoCE":              func(mine, theirs *hello) { mine.Ethernet, theirs.Ethernet = true, true },
		"another subnet":    func(_, theirs *hello) { theirs.GID = gid("fec0::2") },
		"the peer needs it": func(_, theirs *hello) { theirs.NeedsGID = true },
	} {
		mine, theirs := mine, theirs
		change(&mine, &theirs)
		c, err := d.agree(mine, theirs)
		require.NoError(t, err)
		assert.True(t, c.Route.Global, why)
	}

	theirs.Ethernet = true
	_, err = d.agree(mine, theirs)
	assert.ErrorContains(t, err, "one side's port is InfiniBand")
}

func FuzzExpect(f *testing.F) {
	for _, seed := range []string{"", "R", "H", "Fno \x1b[2Jroom", "F" + string(make([]byte, 5000))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		err := expect(bytes.NewReader(stream), recordReady)
		require.Equal(t, bytes.HasPrefix(stream, []byte{recordReady}), err == nil)
		if err != nil {
			assert.Less(t, len(err.Error()), 5*maxFarewell)
			assert.NotContains(t, err.Error(), "\x1b")
		}
	})
}
