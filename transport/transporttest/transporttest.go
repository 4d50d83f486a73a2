// Package transporttest is the conformance suite for back ends: it checks the
// rules that package transport states.
package transporttest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/systest"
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
	require.NoError(t, systest.StartRuntime())
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			j := newJob(t, backend(t))
			before := systest.Count()
			supervise(j, c.run)
			if !t.Failed() {
				systest.CheckLeaks(t, before, patience/4)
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
		j.Errorf("hung for %v:\n%s", patience, systest.Stacks())
	}
}
