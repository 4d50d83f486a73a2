//go:build linux

package verbs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/verbstest"
)

func TestUndrivableAdapterSaysHowToGetIt(t *testing.T) {
	providers := []string{Native}
	if testProvider == Native {
		providers = append(providers, "", Ibverbs)
	}
	for _, name := range providers {
		_, err := Options{Provider: name}.open(discover.Port{Device: "hfi1_0", Number: 1, Driver: "hfi1"}, nil)
		assert.ErrorContains(t, err, "-tags ibverbs")
		assert.NotErrorIs(t, err, ErrNoDevice)
	}
}

func TestGIDOverride(t *testing.T) {
	verbstest.NeedMachine(t)
	d, err := Backend(Options{GIDIndex: new(uint8(0))}).Open(testConfig(t))
	require.NoError(t, err)
	assert.True(t, d.(*device).port.gid.Addr.IsLinkLocalUnicast())
	require.NoError(t, d.Close())

	_, err = Backend(Options{GIDIndex: new(uint8(200))}).Open(testConfig(t))
	assert.EqualError(t, err, "verbs: port rxe0:1 has no GID at index 200")
}
