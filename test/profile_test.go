package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/profile"
)

const ringRounds, ringBytes = 20, 100 * kib

func passRound(world *mpi.Comm) {
	rank, size := world.Rank(), world.Size()
	for range ringRounds {
		must(mpi.Sendrecv(world, make([]byte, ringBytes), (rank+size-1)%size, 0, make([]byte, ringBytes), (rank+1)%size, 0))
	}
}

// In ring, each rank passes messages to the next. Then rank 1 ends as its argument says,
// once the profile in the other argument shows that traffic.
var ring = define("ring", func(world *mpi.Comm, args []string) error {
	if passRound(world); len(args) == 0 {
		return nil
	}
	if world.Rank() == 1 {
		switch args[0] {
		case "error":
			return os.ErrInvalid
		case "kill":
			until(func() bool { return sentBy(readProfile(args[1]).Ranks[1]) == ringRounds*ringBytes })
			killSelf()
		}
	}
	_, err := mpi.Recv(world, []byte{}, 1, 1)
	return err
})

func readProfile(dir string) *profile.Profile {
	f := must(os.Open(filepath.Join(dir, "profile.json")))
	defer f.Close()
	return must(profile.Read(f))
}

func sentBy(rank profile.Rank) (bytes int64) {
	for _, peer := range rank.Peers {
		bytes += peer.Sent
	}
	return bytes
}

// assertRing checks the profile of a ring in which each rank uses its transport.
func assertRing(t *testing.T, p *profile.Profile, transports ...string) {
	require.Len(t, p.Ranks, len(transports))
	for i, r := range p.Ranks {
		require.Len(t, r.Peers, 1)
		require.Len(t, r.Communicators, 1)
		peer, op := r.Peers[0], r.Communicators[0].Operations[0]
		peer.Retransmits, op.Time = 0, 0
		assert.Equal(t, profile.Closed, r.State)
		assert.Equal(t, profile.Peer{Rank: (i + 1) % len(p.Ranks), Transport: transports[i], Messages: ringRounds, Sent: ringRounds * ringBytes}, peer)
		assert.Equal(t, profile.Operation{Name: "Sendrecv", Class: 128 * kib, Calls: ringRounds, Bytes: ringRounds * ringBytes}, op)
	}
}

func TestProfileAndTraceFlags(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		j := gompirun(t, 3, transport, "-profile", "out/profile", "-trace", "out/trace.json", "-wdir", "/", self, ring)
		j.Dir = t.TempDir()
		summary := strings.Join(j.succeed(), "\n")
		assert.Regexp(t, `gompirun: profile of .*: 3 ranks on 1 host`, summary)
		assert.Regexp(t, `Sendrecv +world +60 +5.9 MiB`, summary)
		assertRing(t, readProfile(filepath.Join(j.Dir, "out/profile")), transport, transport, transport)
		assert.Len(t, must(os.ReadDir(filepath.Join(j.Dir, "out/profile"))), 2)
		assert.Equal(t, 3*ringRounds, strings.Count(string(must(os.ReadFile(filepath.Join(j.Dir, "out/trace.json")))), `"ph":"f"`))
	})
}

// In straggle, rank 2 keeps the others waiting until it has spent most of the job so.
var straggle = define("straggle", func(world *mpi.Comm, _ []string) error {
	check(world.Barrier())
	spent := must(mpi.AllreduceOne(world, world.Profile().Elapsed, mpi.Max))
	if world.Rank() == 2 {
		time.Sleep(500*time.Millisecond + 4*spent)
	}
	return world.Barrier()
})

func TestSlowRankIsNamed(t *testing.T) {
	t.Parallel()
	j := gompirun(t, 4, "auto", "-profile", t.TempDir(), self, straggle)
	assert.Contains(t, strings.Join(j.succeed(), "\n"), "rank 2 is the slowest")
}

func TestFailedJobLeavesItsProfile(t *testing.T) {
	for ending, want := range map[string]struct {
		status  int
		failure string
		state   profile.State
	}{
		"error": {1, "rank 1: invalid argument", profile.Closed},
		"kill":  {137, "rank 1: killed by SIGKILL", profile.Interim},
	} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			j := launch(t, 3, "auto", ring, ending, dir).with("GOMPI_PROFILE="+dir, "GOMPI_TRACE="+filepath.Join(dir, "trace.json"))
			assert.Equal(t, want.status, j.run())
			p := readProfile(dir)
			assert.Equal(t, want.failure, p.Failure)
			assert.Equal(t, want.state, p.Ranks[1].State)
			assert.EqualValues(t, ringRounds*ringBytes, sentBy(p.Ranks[1]))
			assert.Contains(t, string(must(os.ReadFile(filepath.Join(dir, "report.html")))), want.failure)
			assert.Contains(t, string(must(os.ReadFile(filepath.Join(dir, "trace.json")))), "Sendrecv")
		})
	}
}

func TestEarlierProfileDoesNotSurvive(t *testing.T) {
	dir := t.TempDir()
	gompirun(t, 2, "auto", "-profile", dir, self, ring).succeed()
	require.Equal(t, 1, gompirun(t, 1, "auto", "-profile", dir, "false").run())
	p := readProfile(dir)
	assert.Equal(t, "rank 0: exited with status 1", p.Failure)
	assert.Equal(t, []profile.Rank{{State: profile.Missing}}, p.Ranks)
}

func TestBadPathsForRecording(t *testing.T) {
	file := filepath.Join(t.TempDir(), "precious")
	require.NoError(t, os.WriteFile(file, []byte("data"), 0o600))
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"-profile", file, "echo", "ran"}, 1, fmt.Sprintf("writing the profile to %s: mkdir %[1]s: not a directory", file)},
		{[]string{"-profile", "-l", "echo", "ran"}, 2, "-profile -l: want a path"},
		{[]string{"-trace", file, "no-such-program"}, 127, "not found"}, // The path was forgotten.
	} {
		j := gompirun(t, 1, "auto", c.args...)
		assert.Equal(t, c.status, j.run())
		assert.Contains(t, j.out.String(), c.want)
		assert.NotContains(t, j.out.after(""), "ran")
	}
	assert.Equal(t, "data", string(must(os.ReadFile(file))))
}

func TestTraceGoesToAPipeOnce(t *testing.T) {
	j := gompirun(t, 2, "auto", "-trace", "/dev/stdout", self, ring)
	j.succeed()
	assert.Equal(t, 1, strings.Count(j.out.String(), "traceEvents"))
}
