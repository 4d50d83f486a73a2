package hostnet

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/auth"
)

// More ranks than a lobby holds ask at once, for two jobs.
func TestRanksOfOneHostAgree(t *testing.T) {
	secrets := [][]byte{auth.NewSecret(), auth.NewSecret()}
	ids := make([]uint64, 3*auth.LobbySize)
	var wg sync.WaitGroup
	for rank := range ids {
		wg.Go(func() {
			id, release, err := Identify(secrets[rank%2])
			if ids[rank] = id; assert.NoError(t, err) {
				t.Cleanup(release)
			}
		})
	}
	wg.Wait()
	require.NotEqual(t, ids[0], ids[1])
	for rank, id := range ids {
		require.Equal(t, ids[rank%2], id)
	}
}
