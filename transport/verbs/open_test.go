//go:build linux

package verbs

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/discover"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
	"github.com/gompi/gompi/transport/verbs/internal/verbstest"
)

func TestUndrivableAdapterSaysHowToGetIt(t *testing.T) {
	providers := []string{Native}
	if testProvider == Native {
		providers = append(providers, "", Ibverbs)
	}
	for _, name := range providers {
		_, err := Options{Provider: name}.open(openNative, nil)(discover.Port{Device: "hfi1_0", Number: 1, Driver: "hfi1"}, nil)
		assert.ErrorContains(t, err, "-tags ibverbs")
		assert.NotErrorIs(t, err, ErrNoDevice)
	}
}

func TestConnectXNeedsAsking(t *testing.T) {
	errOpened := errors.New("opened")
	native := func(discover.Port, provider.Notify) (provider.Adapter, error) { return nil, errOpened }
	for _, driver := range []string{"mlx5_core", "mlx5_core.sf"} {
		p := discover.Port{Device: "absent_0", Number: 1, Driver: driver}
		_, err := Options{}.open(native, nil)(p, nil)
		assert.ErrorContains(t, err, "-transport shm,verbs")
		assert.NotErrorIs(t, err, ErrNoDevice, "a job would fall back in silence")

		for _, o := range []Options{{Requested: true}, {Provider: Native}} {
			told := false
			_, err = o.open(native, func(string) { told = true })(p, nil)
			assert.ErrorIs(t, err, errOpened)
			assert.Equal(t, testProvider == Ibverbs && o.Provider == "", told, "a fallback from libibverbs says why")
		}
		_, err = Options{Requested: true, Provider: Ibverbs}.open(native, nil)(p, nil)
		assert.NotErrorIs(t, err, errOpened)
	}
}

func TestSelfTest(t *testing.T) {
	verbstest.NeedDevice(t)
	o := testOptions()
	o.Provider = testProvider
	verdicts, err := SelfTest(o)
	require.NoError(t, err)
	require.NotEmpty(t, verdicts)
	for _, v := range verdicts {
		assert.NoError(t, v.Err, v.Port)
		assert.Equal(t, testProvider, v.Provider)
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
