package profile_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/profile"
)

// Each way to wait is charged to the communicator and the call of its request. The
// other rank holds back until the wait has lasted for a while.
func TestWaitingCountsForTheCallThatStartedIt(t *testing.T) {
	const delay = 5 * time.Millisecond
	for name, wait := range map[string]func(mpi.Request){
		"Wait":    func(r mpi.Request) { must(r.Wait()) },
		"WaitAll": func(r mpi.Request) { check(mpi.WaitAll(mpi.Request{}, r)) },
		"WaitAny": func(r mpi.Request) { _, _, err := mpi.WaitAny(mpi.Request{}, r); check(err) },
	} {
		t.Run(name, func(t *testing.T) {
			waiter := make(chan *mpi.Comm, 1)
			r := run(t, 2, func(world *mpi.Comm) {
				a, b := must(world.Dup()), must(world.Dup())
				if world.Rank() == 0 {
					for _, r := range []mpi.Request{mpi.Irecv(a, make([]byte, 1), 1, 0), b.Ibarrier()} {
						waiter <- world
						wait(r)
					}
					return
				}
				awaitCommunicating(<-waiter, delay)
				check(mpi.Send(a, []byte{1}, 0, 0))
				awaitCommunicating(<-waiter, delay)
				must(b.Ibarrier().Wait())
			})
			for comm, name := range map[string]string{"world/dup1": "Irecv", "world/dup2": "Ibarrier"} {
				ops := operations(r.Ranks[0], comm)
				require.Len(t, ops, 1)
				assert.Equal(t, name, ops[0].Name)
				assert.GreaterOrEqual(t, ops[0].Waiting, delay)
				assert.GreaterOrEqual(t, ops[0].Time, ops[0].Waiting)
				assert.NotEmpty(t, r.slices("wait for "+name))
			}
			assert.LessOrEqual(t, r.Ranks[0].Communicating, r.Ranks[0].Elapsed)
		})
	}
}

// A server works while it waits for the end, and its caller waits.
func TestWorkIsNoCommunication(t *testing.T) {
	const work = 20 * time.Millisecond
	caller := make(chan *mpi.Comm, 1)
	run(t, 2, func(world *mpi.Comm) {
		node := rpc.New(world)
		slow := rpc.Register(node, "slow", func(context.Context, int) (int, error) {
			before := world.Profile().Communicating
			awaitCommunicating(<-caller, work)
			assert.Equal(t, before, world.Profile().Communicating)
			return 0, nil
		})
		if check(node.Start()); world.Rank() == 0 {
			caller <- world
			must(slow.Call(context.Background(), 1, 0))
		}
		check(world.Barrier())
		check(node.Close())
	})
}

// awaitCommunicating returns once another rank has communicated for so much longer.
func awaitCommunicating(other *mpi.Comm, more time.Duration) {
	for from := other.Profile().Communicating; other.Profile().Communicating < from+more; {
		time.Sleep(more)
	}
}

func TestPollsCountButAreNotTraced(t *testing.T) {
	r := run(t, 1, func(world *mpi.Comm) {
		pending := mpi.Irecv(world, make([]byte, 1), 0, 0)
		for range 100 {
			found, _, _ := mpi.Iprobe[byte](world, 0, 1)
			done, _, _ := pending.Test()
			assert.False(t, found || done)
		}
		check(mpi.Send(world, []byte{1}, 0, 0))
		must(pending.Wait())
	})
	assert.Equal(t, tally{"Iprobe": {100, 0}, "Irecv": {1, 1}, "Send": {1, 1}}, tallyOf(r.Ranks[0], "world"))
	assert.Positive(t, operations(r.Ranks[0], "world")[1].Waiting)
	assert.Empty(t, append(r.slices("Iprobe"), r.slices("wait for Irecv")...))
}

func TestFailedJobLeavesItsFiles(t *testing.T) {
	r := attempt(t, 3, func(world *mpi.Comm) {
		check(world.Barrier())
		if world.Rank() == 1 {
			check(errors.New("out of cheese"))
		}
		check(world.Barrier())
	})
	require.ErrorContains(t, r.err, "out of cheese")
	assert.Equal(t, "rank 1: panic: out of cheese", r.Failure)
	assert.Equal(t, tally{"Barrier": {1, 0}}, tallyOf(r.Ranks[1], "world"))
	assert.GreaterOrEqual(t, len(r.slices("Barrier")), 3)
}

func TestUnwritablePathsFailTheJobAtItsStart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for _, option := range []mpi.Option{mpi.WithProfile(file), mpi.WithTrace(filepath.Join(file, "trace")), mpi.WithTrace(t.TempDir())} {
		err := mpi.Run(2, func(*mpi.Comm) error { panic("the job ran") }, option)
		assert.ErrorContains(t, err, "a directory")
	}
}

func TestReadRefusesOtherVersions(t *testing.T) {
	for text, problem := range map[string]string{
		`{"version": 2, "ranks": "changed"}`: "its version is 2", `{}`: "its version is 0", `<html>`: "invalid character",
	} {
		_, err := profile.Read(strings.NewReader(text))
		assert.ErrorContains(t, err, problem)
	}
}
