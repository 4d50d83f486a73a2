//go:build linux

package verbs_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/transport/verbs"
	"github.com/gompi/gompi/transport/verbs/internal/verbstest"
)

const (
	// The test machine's packets and the back end's buffers hold so many bytes.
	packetSize, bufferSize = 4 << 10, 8 << 10
	nobody                 = 65534
)

// transfer runs a job that sends one message.
func transfer(size int, transports ...string) error {
	want := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want) // It never fails.
	return mpi.Run(2, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			return mpi.Send(c, want, 1, 0)
		}
		got, _, err := mpi.RecvAlloc[byte](c, 0, 0)
		if err == nil && !bytes.Equal(got, want) {
			return errors.New("wrong bytes")
		}
		return err
	}, mpi.WithTransports(transports...), mpi.WithDevices(1))
}

// isolated runs body in a process of its own, and checks what that says on
// standard error.
func isolated(t *testing.T, attr *syscall.SysProcAttr, body func(), check func(stderr string)) {
	const marker = "VERBS_TEST_CHILD"
	verbstest.NeedMachine(t)
	if os.Getenv(marker) != "" {
		body()
		return
	}
	var stderr strings.Builder
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), marker+"=1"), &stderr, attr
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, &stderr)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	check(stderr.String())
}

// limited is isolated, for a user who may lock so many bytes. Root has no limit.
func limited(t *testing.T, lockable uint64, body func(), check func(stderr string)) {
	isolated(t, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, func() {
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: lockable, Max: lockable}))
		body()
	}, check)
}

func silent(t *testing.T) func(string) { return func(stderr string) { assert.Empty(t, stderr) } }

func TestLargeMessageGoesByRDMA(t *testing.T) {
	const size = 2 << 20
	packets, buffers := verbstest.Counter(t, "rcvd_pkts"), verbstest.Counter(t, "rdma_recvs")
	require.NoError(t, transfer(size, "verbs"))
	assert.GreaterOrEqual(t, packets(), uint64(size/packetSize), "packets that reached the adapter")
	assert.Less(t, buffers(), uint64(30), "receive buffers used")
}

func TestLargeMessageUnderALowLimit(t *testing.T) {
	const size = 2 << 20
	limited(t, 1<<20, func() {
		buffers := verbstest.Counter(t, "rdma_recvs")
		require.NoError(t, transfer(size, "verbs"))
		assert.GreaterOrEqual(t, buffers(), uint64(size/bufferSize), "receive buffers used")
	}, silent(t))
}

const tooLow = "each device needs 72 KiB of locked memory for its buffers: " +
	"register 65 KiB: cannot allocate memory; raise ulimit -l (now 64 KiB)"

func TestTinyLimitFailsForcedVerbs(t *testing.T) {
	limited(t, 64<<10, func() {
		err := transfer(100, "verbs")
		require.Error(t, err)
		assert.Equal(t, 1, strings.Count(err.Error(), tooLow), "%v", err)
	}, silent(t))
}

func TestTinyLimitFallsBack(t *testing.T) {
	limited(t, 64<<10, func() { require.NoError(t, transfer(1<<20, "verbs", "tcp")) }, func(stderr string) {
		assert.Contains(t, stderr, "using tcp, because transport verbs is unavailable")
		assert.Contains(t, stderr, tooLow)
	})
}

func TestTinyLimitIsNoNewsWithoutVerbs(t *testing.T) {
	limited(t, 64<<10, func() { require.NoError(t, transfer(1<<20, "shm", "verbs", "tcp")) }, silent(t))
}

// The kernel then refuses commands by write, which libibverbs depends on.
func TestNativeProviderAfterSetuid(t *testing.T) {
	isolated(t, nil, func() {
		t.Setenv("GOMPI_VERBS_PROVIDER", verbs.Native)
		require.NoError(t, syscall.Setuid(nobody))
		require.NoError(t, mpi.Run(4, func(c *mpi.Comm) error {
			for range 100 {
				if err := c.Barrier(); err != nil {
					return err
				}
			}
			return nil
		}, mpi.WithTransports("verbs")))
	}, silent(t))
}

func TestLinkDownFailsTheJob(t *testing.T) {
	verbstest.NeedMachine(t)
	connected, result := make(chan struct{}, 2), make(chan error)
	go func() {
		result <- mpi.Run(2, func(c *mpi.Comm) error {
			err := c.Barrier()
			connected <- struct{}{}
			if err == nil {
				_, err = mpi.Recv(c, make([]byte, 1), 1-c.Rank(), 0)
			}
			return err
		}, mpi.WithTransports("verbs"), mpi.WithVerbsDevice(verbstest.Near))
	}()
	select {
	case <-connected:
	case err := <-result:
		require.Fail(t, "the job did not start", "%v", err)
	}
	verbstest.Unplug(t)
	err := <-result
	assert.ErrorAs(t, err, new(*mpi.PeerError))
	assert.Regexp(t, `rank \d.*port rxe0:1.*the link is down`, err)
}
