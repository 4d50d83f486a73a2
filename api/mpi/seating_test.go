package mpi_test

import (
	"path"
	"reflect"
	"runtime"
	"testing"

	"github.com/gompi/gompi/internal/mpitest"
)

// Tests that were written for processes pass unchanged on goroutine ranks.
func TestOnGoroutineRanks(t *testing.T) {
	tests := []func(*testing.T){
		TestSizes, TestSendToSelf, TestProcNull, TestSendrecv, TestSsendWaitsForItsReceive, TestBufferIsFreeAfterSend,
		TestProbeLeavesTheMessage, TestIprobeLoopEnds, TestMprobeTakesTheMessage, TestRecvAllocAmongGoroutines,
		TestMessagesDoNotOvertake, TestReceivesMatchInPostingOrder, TestWildcardsSelect, TestWildcardsMissCollectives,
		TestDeadlineEndsEveryCall, TestEndedContextMovesNothing, TestCancelKeepsTheOthersInOrder,
		TestClaimedSendOutlastsItsContext, TestCancellationRacesWithDelivery, TestCancelInABurst,
		TestOneOfRacingWaitersWins, TestWaitAny, TestWaitAllOutlastsErrors, TestTruncation, TestTypeMismatch,
		TestNoBudgetAtAll, TestProgressWithoutCalls, TestSleepersAreWoken, TestRandomPrograms, TestCallsAllocateNothing,
		TestCollectivesOnEveryRankCount, TestLargeCollectives, TestManyCollectivesAtOnce, TestBarrierWaitsForAll,
		TestCancelledCollectiveNeverMismatches, TestSplit, TestGoroutinesEachTakeADup, TestFamiliesOutgrowTheirIds,
		TestCreateNeedsOnlyItsRanks, TestLayoutMessages, TestCallbackRunsOnceWithAllStatuses,
	}
	on := func(always, ifLong string) func(mpitest.Backend) bool {
		return func(b mpitest.Backend) bool { return b.Name == always || long && b.Name == ifLong }
	}
	for name, seating := range map[string]mpitest.Seating{
		"threads": {Each: 3, Only: on("inproc", "tcp")},
		"streams": {Each: 2, Streams: true, Only: on("inproc-faults", "procs-shm")},
	} {
		t.Run(name, func(t *testing.T) {
			for _, test := range tests {
				name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
				t.Run(path.Ext(name)[1:], func(t *testing.T) { seating.Run(t, test) })
			}
		})
	}
}
