// Package verbstest decides whether tests that need RDMA can run, and gives
// them the means of the test machine, test/rdma-vm.
package verbstest

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Mellanox/rdmamap"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport/verbs/internal/discover"
)

// RequiredVariable makes a missing device a failure, if it is set to true.
const RequiredVariable = "RDMA_REQUIRED"

// The test machine's two devices, which are cabled to each other.
const (
	Near = "rxe0"
	Far  = "rxe1"
)

// Missing skips the test for want of something, or fails it if RDMA is required.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv(RequiredVariable) == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// NeedDevice ends the test unless the host has an active RDMA port.
func NeedDevice(t testing.TB) {
	t.Helper()
	if _, err := discover.Choose(nil); errors.Is(err, discover.ErrNoDevice) {
		Missing(t, err.Error()+"; run the test with -exec test/rdma-vm")
	}
}

// InMachine reports whether the process runs in the test machine.
func InMachine() bool {
	name, _ := os.Hostname()
	return name == "rdma-vm"
}

// NeedMachine skips the test outside the test machine, whose devices it needs
// or whose network it changes.
func NeedMachine(t testing.TB) {
	t.Helper()
	NeedDevice(t)
	if !InMachine() {
		t.Skip("needs the devices and cable of test/rdma-vm")
	}
}

// Impair passes both directions of the cable through netem until the test ends.
func Impair(t testing.TB, netem string) {
	t.Helper()
	for _, link := range []string{"veth0", "veth1"} {
		change(t, "tc qdisc add dev "+link+" root netem "+netem, "tc qdisc del dev "+link+" root")
	}
}

// Unplug takes the link of device Near down until the test ends.
func Unplug(t testing.TB) {
	t.Helper()
	t.Cleanup(func() {
		require.Eventually(t, func() bool {
			ports, err := discover.Choose([]discover.Selector{{Device: Near}, {Device: Far}})
			if err != nil {
				return false
			}
			gid, err := ports[0].BestGID()
			return err == nil && gid.Addr.Is4In6()
		}, time.Minute, 10*time.Millisecond, "the link does not come back")
	})
	change(t, "ip link set veth0 down", "ip link set veth0 up")
}

func change(t testing.TB, do, undo string) {
	t.Helper()
	NeedMachine(t)
	run := func(command string) {
		words := strings.Fields(command)
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		require.NoError(t, err, "%s: %s", command, out)
	}
	run(do)
	t.Cleanup(func() { run(undo) })
}

// Counter returns a function that says by how much a Soft-RoCE counter has
// grown since now, on the test machine's two devices together.
func Counter(t testing.TB, name string) (growth func() uint64) {
	t.Helper()
	NeedMachine(t)
	read := func() (sum uint64) {
		time.Sleep(20 * time.Millisecond) // The kernel serves values up to 10 ms old.
		for _, device := range []string{Near, Far} {
			stats, err := rdmamap.GetRdmaSysfsHwStats(device, 1)
			require.NoError(t, err)
			i := slices.IndexFunc(stats, func(s rdmamap.RdmaStatEntry) bool { return s.Name == name })
			require.GreaterOrEqual(t, i, 0, "%s has no counter %s", device, name)
			sum += stats[i].Value
		}
		return sum
	}
	start := read()
	return func() uint64 { return read() - start }
}
