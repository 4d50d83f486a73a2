package profile_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
	"github.com/gompi/gompi/profile"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// must and check fail the rank, and so its job, by a panic.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A record is what a job has written.
type record struct {
	*profile.Profile
	events []event
	// err is the job's.
	err error
}

// An event is one of a trace.
type event struct {
	Ph, Name, Cat string
	Pid, Tid, ID  int
	Ts, Dur       float64
	Args          struct {
		Comm, Label string
		Bytes       int
	}
}

// attempt runs a job that is profiled and traced.
func attempt(t *testing.T, ranks int, body func(world *mpi.Comm), opts ...mpi.Option) (r record) {
	t.Helper()
	dir := t.TempDir()
	opts = append(opts, mpi.WithProfile(dir), mpi.WithTrace(filepath.Join(dir, "trace.json")))
	r.err = mpi.Run(ranks, func(world *mpi.Comm) error { body(world); return nil }, opts...)

	f, err := os.Open(filepath.Join(dir, "profile.json"))
	require.NoError(t, err)
	defer f.Close()
	r.Profile, err = profile.Read(f)
	require.NoError(t, err)
	var trace struct{ TraceEvents []event }
	require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "trace.json"))), &trace))
	r.events = trace.TraceEvents
	return r
}

// run is attempt for a job that must succeed.
func run(t *testing.T, ranks int, body func(world *mpi.Comm), opts ...mpi.Option) record {
	t.Helper()
	r := attempt(t, ranks, body, opts...)
	require.NoError(t, r.err)
	for _, rank := range r.Ranks {
		require.Equal(t, profile.Closed, rank.State)
	}
	return r
}

// A tally is the calls and bytes of each operation, over all size classes.
type tally map[string][2]int64

func (c tally) add(name string, calls, bytes int64) {
	c[name] = [2]int64{c[name][0] + calls, c[name][1] + bytes}
}

// tallyOf returns a rank's on the communicator with a name or a label.
func tallyOf(r profile.Rank, comm string) tally {
	sums := tally{}
	for _, op := range operations(r, comm) {
		if op.Kind != "" {
			op.Name = op.Kind + " " + op.Name
		}
		sums.add(op.Name, op.Calls, op.Bytes)
	}
	return sums
}

func operations(r profile.Rank, comm string) []profile.Operation {
	for _, c := range r.Communicators {
		if c.Name == comm || c.Label == comm {
			return c.Operations
		}
	}
	return nil
}

// flows returns the bytes that went from each rank to each.
func (r record) flows() map[[2]int]int64 {
	flows := map[[2]int]int64{}
	for _, rank := range r.Ranks {
		for _, p := range rank.Peers {
			if p.Sent > 0 {
				flows[[2]int{rank.Rank, p.Rank}] += p.Sent
			}
			if p.Read > 0 {
				flows[[2]int{p.Rank, rank.Rank}] += p.Read
			}
		}
	}
	return flows
}

// slices returns the trace's with a name.
func (r record) slices(name string) (found []event) {
	for _, e := range r.events {
		if e.Ph == "X" && e.Name == name {
			found = append(found, e)
		}
	}
	return found
}
