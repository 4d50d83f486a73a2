//go:build linux

package verbs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Mellanox/rdmamap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/transport/verbs"
)

// showConnectX has discovery find an adapter, whose character device is missing.
func showConnectX(t *testing.T) {
	root := t.TempDir()
	class, uverbs := rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir
	t.Cleanup(func() { rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir = class, uverbs })
	rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir = filepath.Join(root, "class"), filepath.Join(root, "verbs")
	for name, text := range map[string]string{
		"adapter/node_type": "1: CA", "adapter/device/vendor": "0x15b3", "adapter/ports/1/state": "4: ACTIVE",
		"adapter/ports/1/gids/0": "fe80::2", "verbs/uverbs-missing/ibdev": "missing_0", "class/.keep": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	require.NoError(t, os.Symlink("../adapter", filepath.Join(root, "class/missing_0")))
	require.NoError(t, os.Symlink("drivers/mlx5_core", filepath.Join(root, "adapter/device/driver")))
	for _, variable := range []string{"GOMPI_VERBS_DEVICE", "GOMPI_VERBS_GID_INDEX", "GOMPI_VERBS_PROVIDER"} {
		t.Setenv(variable, "auto")
	}
}

// onTwoHosts runs a job, and returns what it says on standard error.
func onTwoHosts(t *testing.T, options ...mpi.Option) (string, error) {
	path := filepath.Join(t.TempDir(), "stderr")
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = file
	failure := mpi.Run(4, (*mpi.Comm).Barrier, append(options, mpitest.OnHosts(mpitest.Cyclic(2)))...)
	said, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(said), failure
}

func TestJobSaysOnceHowToUseAConnectX(t *testing.T) {
	showConnectX(t)
	said, err := onTwoHosts(t)
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(said, "\n"), said)
	assert.Regexp(t, `using tcp, because .* missing_0:1: .* never run on hardware.* -transport shm,verbs`, said)
}

func TestJobThatAsksForAConnectXTestsIt(t *testing.T) {
	showConnectX(t)
	_, err := onTwoHosts(t, mpi.WithTransports("shm", "verbs"))
	assert.ErrorContains(t, err, "fails its self-test: open /dev/infiniband/uverbs-missing")

	verdicts, err := verbs.SelfTest(verbs.Options{})
	require.NoError(t, err)
	require.Len(t, verdicts, 1)
	assert.Equal(t, verbs.Native, verdicts[0].Provider)
	assert.ErrorIs(t, verdicts[0].Err, os.ErrNotExist)
}
