// Package transporttest is the conformance suite for back ends: it checks the
// rules that package transport states.
package transporttest

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport"
)

// patience is the least time that a case is given with one set of endpoints.
// Only a hang should exhaust it, even under emulation.
const patience = 30 * time.Second

var cases = []struct {
	name string
	run  func(*job)
}{
	{"Limits", testLimits},
	{"Sizes", testSizes},
	{"Flood", testFlood},
	{"ManySenders", testManySenders},
	{"ConnectAtOnce", testConnectAtOnce},
	{"PeerStartsLate", testPeerStartsLate},
	{"UnknownCaller", testUnknownCaller},
	{"Replicas", testReplicas},
	{"Backpressure", testBackpressure},
	{"StalledPeer", testStalledPeer},
	{"TinyPool", testTinyPool},
	{"ReceiveReserve", testReceiveReserve},
	{"SendFromHandler", testSendFromHandler},
	{"Held", testHeld},
	{"NoAllocation", testNoAllocation},

	{"Wake", testWake},
	{"IdleSleeps", testIdleSleeps},
	{"WakeForMessage", testWakeForMessage},
	{"WakeForConnection", testWakeForConnection},
	{"WakeForRoom", testWakeForRoom},
	{"WakeForDown", testWakeForDown},
	{"ArmDuringSleep", testArmDuringSleep},

	{"Copies", testCopies},
	{"ReadOnlySource", testReadOnlySource},
	{"ManyTransfers", testManyTransfers},
	{"PostFromHandler", testPostFromHandler},
	{"FetchAdd", testFetchAdd},
	{"CompareSwap", testCompareSwap},
	{"RegionKeptAlive", testRegionKeptAlive},

	{"BadAccess", testBadAccess},
	{"DeregisterInUse", testDeregisterInUse},
	{"TargetCloses", testTargetCloses},
	{"InitiatorCloses", testInitiatorCloses},
	{"Down", testDown},
	{"SleepAfterClose", testSleepAfterClose},
	{"WrongSecret", testWrongSecret},
}

// Run checks a back end, as one subtest per case. Each case calls backend once,
// which may skip it, and opens all its devices from the result, in this process.
// Transfers are checked for the operations that the devices declare.
//
// Run counts the process's goroutines, descriptors and allocations, so nothing
// may run in parallel with it.
func Run(t *testing.T, backend func(t *testing.T) transport.Backend) {
	startNetpoller(t)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			j := newJob(t, backend(t))
			before := countResources()
			supervise(j, c.run)
			if !t.Failed() {
				checkLeaks(t, before)
			}
		})
	}
}

// supervise runs a case and fails it if it hangs.
func supervise(j *job, run func(*job)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer j.finish()
		run(j)
	}()
	watchdog := time.NewTicker(patience)
	defer watchdog.Stop()
	for {
		select {
		case <-done:
			return
		case <-watchdog.C:
		}
		if j.renewed.Swap(false) {
			continue
		}
		if j.stopped() {
			panic("transporttest: " + j.t.Name() + " is stuck inside a device")
		}
		stacks := make([]byte, 1<<16)
		j.Errorf("hung for %v:\n%s", patience, stacks[:runtime.Stack(stacks, true)])
	}
}

// startNetpoller makes the runtime open the descriptors that it keeps for good.
func startNetpoller(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	r.Close()
	w.Close()
}

type resources struct{ goroutines, descriptors int }

func countResources() resources {
	r := resources{goroutines: runtime.NumGoroutine()}
	for fd := range uintptr(1024) { // The system hands out the lowest first.
		if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err == nil {
			r.descriptors++
		}
	}
	return r
}

// checkLeaks allows goroutines that were told to end some time to do so.
func checkLeaks(t *testing.T, before resources) {
	after := countResources()
	for deadline := time.Now().Add(patience / 4); time.Now().Before(deadline); after = countResources() {
		if after.goroutines <= before.goroutines && after.descriptors <= before.descriptors {
			return
		}
		time.Sleep(time.Millisecond)
	}
	assert.LessOrEqual(t, after.goroutines, before.goroutines, "goroutines outlive Close")
	assert.LessOrEqual(t, after.descriptors, before.descriptors, "descriptors outlive Close")
}
