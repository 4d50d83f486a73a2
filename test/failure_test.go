package test

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

// A death is a way for a rank to fail its job.
type death struct {
	die    func(world *mpi.Comm) error
	cause  string
	status int
	// bare ranks use Init and a deferred Close instead of Main.
	bare bool
}

var deaths = map[string]death{
	"panic":      {die: func(*mpi.Comm) error { panic("boom") }, cause: "panic: boom", status: 2},
	"bare panic": {die: func(*mpi.Comm) error { panic("boom") }, cause: "panicked", status: 2, bare: true},
	"error":      {die: func(*mpi.Comm) error { return errors.New("no input") }, cause: "no input", status: 1},
	"abort":      {die: func(c *mpi.Comm) error { return c.Abort(7) }, cause: "aborted with code 7", status: 7},
	"exit 0": {
		die:   func(*mpi.Comm) error { syscall.Exit(0); return nil },
		cause: "exited with status 0 without leaving the job", status: 1,
	},
	"kill": {die: func(*mpi.Comm) error { killSelf(); return nil }, cause: "killed by SIGKILL", status: 137},
}

const (
	ready mark = "ready"
	// survived starts the line of a rank that found all as it should be.
	survived = "survived: "
)

// Nothing is ever sent with tagSilent, or received with tagIgnored.
const tagSilent, tagIgnored, tagStream = 1, 2, 3

// outlastSIGTERM gives a rank of a failed job all the time that gompirun allows.
func outlastSIGTERM() { signal.Ignore(syscall.SIGTERM) }

// In oneDies, a victim dies while the others wait for it. Unless the ranks are
// connected, no message has passed between any two by then.
var oneDies = defineMain("one-dies", func(args []string) {
	outlastSIGTERM()
	d, victim, connected := deaths[args[0]], number(args[1]), args[2] == "true"
	body := func(world *mpi.Comm) error {
		if connected {
			check(allPairs(world, 8))
		}
		if world.Rank() != victim {
			if err := outlive(world, victim, connected, d.cause); err != nil {
				fmt.Println(err)
			} else {
				fmt.Println(survived, world.Rank())
			}
			return errors.New("a later failure")
		}
		for rank := range world.Size() {
			if rank == victim {
				continue
			}
			if connected {
				for _, call := range streams(world, rank) {
					go func() { _ = call() }()
				}
			}
			ready.of(rank).await()
		}
		time.Sleep(20 * time.Millisecond) // Most calls are asleep by then.
		return d.die(world)
	}
	if !d.bare {
		mpi.Main(body)
		return
	}
	env := must(mpi.Init())
	defer env.Close()
	_ = body(env.World())
})

// streams returns calls that keep both sides of a rendezvous with peer busy.
func streams(c *mpi.Comm, peer int) map[string]func() error {
	in, out := make([]byte, mib), make([]byte, mib)
	return map[string]func() error{
		"sending":   func() error { return repeat(func() error { return mpi.Send(c, out, peer, tagStream) }) },
		"receiving": func() error { return repeat(func() error { return recv(c, in, peer, tagStream) }) },
	}
}

// outlive makes calls that cannot complete, and checks how each of them fails.
func outlive(world *mpi.Comm, victim int, connected bool, cause string) error {
	calls := map[string]func() error{}
	if connected {
		calls = streams(world, victim)
		calls["Barrier"] = world.Barrier
		calls["Ssend"] = func() error { return mpi.Ssend(world, []byte{1}, victim, tagIgnored) }
		calls["large Send"] = func() error { return mpi.Send(world, make([]byte, mib), victim, tagIgnored) }
	}
	calls["Recv"] = func() error { return recv(world, nil, victim, tagSilent) }
	calls["Recv from AnySource"] = func() error { return recv(world, nil, mpi.AnySource, tagSilent) }
	calls["Recv from itself"] = func() error { return recv(world.Self(), nil, 0, tagSilent) }
	calls["RecvAlloc"] = func() error {
		_, _, err := mpi.RecvAlloc[byte](world, victim, tagSilent)
		return err
	}
	calls["WaitAny"] = func() error {
		_, _, err := mpi.WaitAny(mpi.Irecv[byte](world, nil, victim, tagSilent))
		return err
	}
	calls["Done"] = func() error {
		r := mpi.Irecv[byte](world, nil, victim, tagSilent)
		<-r.Done()
		return mpi.WaitAll(r)
	}
	for name, c := range map[string]*mpi.Comm{"Context": world, "a view's Context": world.WithContext(context.Background())} {
		calls[name] = func() error {
			<-c.Context().Done()
			return context.Cause(c.Context())
		}
	}

	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		faults []error
	)
	judge := func(name string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if fault := blames(err, mpi.ErrFailed, victim); fault != nil {
			faults = append(faults, fmt.Errorf("%s: %w", name, fault))
		} else if text := err.Error(); !strings.HasSuffix(text, fmt.Sprintf("rank %d: job failed: %s", victim, cause)) {
			faults = append(faults, fmt.Errorf("%s gives another cause: %w", name, err))
		}
	}
	for name, call := range calls {
		wg.Go(func() { judge(name, call()) })
	}
	ready.of(world.Rank()).set()
	wg.Wait()
	judge("a later Send", mpi.Send(world, []byte{1}, victim, tagIgnored))
	judge("a later Barrier", world.Barrier())
	return errors.Join(faults...)
}

func TestOneRankDies(t *testing.T) {
	const ranks = 4
	eachTransport(t, func(t *testing.T, transport string) {
		for name, d := range deaths {
			for victim, connected := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/connected=%t", name, connected), func(t *testing.T) {
					j := launch(t, ranks, transport, oneDies, name, strconv.Itoa(victim), strconv.FormatBool(connected))
					assert.Equal(t, d.status, j.run())
					assert.Len(t, j.out.after(survived), ranks-1)
					j.requireFirstCause(victim, d.cause)
					assert.NotContains(t, j.out.String(), "a later failure")
					if strings.Contains(name, "panic") {
						assert.Regexp(t, `(?s)\npanic: boom.*failure_test.go`, j.out.String(), "the trace is shown")
					}
				})
			}
		}
	})
}

// requireFirstCause requires that gompirun's one report comes before all else.
func (j *job) requireFirstCause(rank int, cause string) {
	j.t.Helper()
	report := fmt.Sprintf("rank %d: %s", rank, cause)
	require.Equal(j.t, []string{report}, j.out.after("gompirun: "))
	require.Equal(j.t, "gompirun: "+report, j.out.after("")[0])
}

// In oneLeaves, rank 1 closes properly while rank 0 still wants something of it.
var oneLeaves = defineMain("one-leaves", func(args []string) {
	env := must(mpi.Init())
	world := env.World()
	if args[0] == "true" {
		check(world.Barrier())
	}
	if world.Rank() == 1 {
		ready.await()
		check(env.Close())
		return
	}
	pending := []mpi.Request{
		mpi.Irecv[byte](world, nil, 1, tagSilent),
		mpi.Irecv[byte](world, nil, mpi.AnySource, tagSilent),
	}
	if args[0] == "true" {
		pending = append(pending, mpi.Isend(world, make([]byte, mib), 1, tagIgnored))
	}
	ready.set()
	for _, r := range pending {
		check(blames(mpi.WaitAll(r), mpi.ErrClosed, 1))
	}
	check(blames(mpi.Send(world, []byte{1}, 1, tagIgnored), mpi.ErrClosed, 1))
	check(blames(world.Barrier(), mpi.ErrClosed, 1))
	check(env.Close())
})

func TestOneRankLeavesEarly(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport string) {
		t.Parallel()
		for _, connected := range []string{"false", "true"} {
			assert.Empty(t, launch(t, 2, transport, oneLeaves, connected).succeed())
		}
	})
}

// In sendAndLeave, rank 1 abandons its sends, the first on their connection, and
// closes. Only then does rank 0 receive the given number of them.
var sendAndLeave = define("send-and-leave", func(world *mpi.Comm, args []string) error {
	p := newPattern(1)
	if world.Rank() == 1 {
		for _, size := range everyProtocol {
			mpi.Isend(world, p.bytes(size), 0, 0)
		}
		ready.set()
		return nil
	}
	ready.await()
	time.Sleep(50 * time.Millisecond) // Rank 1 is most likely closing by then.
	for _, size := range everyProtocol[:number(args[0])] {
		buf := make([]byte, size)
		check(recv(world, buf, 1, 0))
		check(p.verify(buf))
	}
	return nil
})

func TestClosingDeliversOrReports(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		assert.Empty(t, launch(t, 2, transport, sendAndLeave, "3").succeed())
		for received := range everyProtocol {
			j := launch(t, 2, transport, sendAndLeave, strconv.Itoa(received))
			assert.Equal(t, 1, j.run())
			assert.Contains(t, j.out.String(), fmt.Sprintf("rank 0: closed with %d of this rank's messages not delivered", 3-received))
		}
	})
}

// buffer returns n bytes of the kind of memory that an argument names.
func buffer(c *mpi.Comm, kind string, n int) []byte {
	if kind == "shared" {
		return must(mpi.Alloc[byte](c, n))
	}
	return make([]byte, n)
}

var memoryKinds = []string{"heap", "shared"}

const done mark = "done"

// In failMidTransfer, rank 2 aborts while rank 0 streams to rank 1. Each of the
// two reuses its buffer as soon as its call has failed.
var failMidTransfer = define("fail-mid-transfer", func(world *mpi.Comm, args []string) error {
	outlastSIGTERM()
	sent, reused := newPattern(0), newPattern(1+world.Rank())
	buf := sent.fill(buffer(world, args[0], 4*mib))
	var err error
	switch world.Rank() {
	case 0:
		err = repeat(func() error { return mpi.Send(world, buf, 1, 0) })
	case 1:
		err = repeat(func() error {
			if err := recv(world, buf, 0, 0); err != nil {
				return err
			}
			ready.set()
			return sent.verify(buf)
		})
	default:
		ready.await()
		time.Sleep(time.Duration(number(args[1])) * time.Microsecond)
		return world.Abort(3)
	}
	reused.fill(buf)
	check(blames(err, mpi.ErrFailed, 2))
	done.of(world.Rank()).set()
	done.of(1 - world.Rank()).await()
	check(reused.verify(buf))
	fmt.Println(survived, world.Rank())
	return nil
})

func TestFailedRendezvousLeavesBuffersAlone(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for round := range scale(4, 100) {
			j := launch(t, 3, transport, failMidTransfer, memoryKinds[round%2], strconv.Itoa(round*137))
			require.Equal(t, 3, j.run())
			require.Len(t, j.out.after(survived), 2)
		}
	})
}
