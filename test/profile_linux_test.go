package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/systest"
)

// The job has no launcher, only rank 0 has the variables, and the second host's clock
// is a day ahead.
func TestRecordingAcrossHosts(t *testing.T) {
	h := newHosts(t, 2)
	ahead := []string{"-T", "--monotonic", "86400"}
	if out, err := exec.Command("unshare", append(ahead, "true")...).CombinedOutput(); err != nil {
		systest.Need(t, fmt.Errorf("cannot make a time namespace: %w: %s", err, out))
	}
	cable("eth0", h[0], "192.0.2.1/24", h[1], "192.0.2.2/24")
	dir, s := t.TempDir(), spreadOver([]netns{h[0], h[0], h[1], h[1]}, "192.0.2.1", ring)
	s[0].with("GOMPI_PROFILE="+dir, "GOMPI_TRACE="+filepath.Join(dir, "trace.json"))
	for _, j := range s[2:] {
		j.Args = slices.Insert(j.Args, slices.Index(j.Args, "unshare")+1, ahead...)
	}
	assert.Contains(t, s.start().end(true), "4 ranks on 2 hosts")
	assertRing(t, readProfile(dir), "shm", "tcp", "shm", "tcp")

	var trace struct {
		TraceEvents []struct {
			Ph      string
			Pid     int
			Ts, Dur float64
		}
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "trace.json"))), &trace))
	var begins, ends [4][]float64
	for _, e := range trace.TraceEvents {
		if e.Ph == "X" {
			begins[e.Pid-1], ends[e.Pid-1] = append(begins[e.Pid-1], e.Ts), append(ends[e.Pid-1], e.Ts+e.Dur)
		}
	}
	// No message arrives before it has left, by more than half of the best round trip.
	const slack = 50e3
	for rank := range begins {
		require.Len(t, begins[rank], ringRounds)
	}
	for rank := range begins {
		for round, left := range begins[rank] {
			assert.Less(t, left, ends[(rank+1)%4][round]+slack)
		}
	}
}

func TestProfileOutlivesRankZero(t *testing.T) {
	h := newHosts(t, 1)
	dir := t.TempDir()
	s := spreadOver([]netns{h[0], h[0]}, "127.0.0.1", ring, "wait").start("GOMPI_PROFILE=" + dir)
	until(func() bool {
		_, err := os.Stat(filepath.Join(dir, "profile.json"))
		return err == nil && sentBy(readProfile(dir).Ranks[1]) == ringRounds*ringBytes
	})
	require.NoError(t, s[0].Process.Kill())
	s.end(false)
	assert.EqualValues(t, ringRounds*ringBytes, sentBy(readProfile(dir).Ranks[1]))
}

// In lose, rank 0 sends over a cable that is out, until it has had to try again.
var lose = define("lose", func(world *mpi.Comm, _ []string) error {
	if passRound(world); world.Rank() == 1 {
		_, err := mpi.Recv(world, []byte{0}, 0, 1)
		return err
	}
	before := world.Profile().Peers[0].Retransmits
	fmt.Println("connected")
	mark("cut").await()
	check(mpi.Send(world, []byte{1}, 1, 1))
	until(func() bool { return world.Profile().Peers[0].Retransmits > before })
	fmt.Println("retransmitted")
	return nil
})

func TestRetransmitsAreCounted(t *testing.T) {
	h := newHosts(t, 2)
	cable("eth0", h[0], "192.0.2.1/24", h[1], "192.0.2.2/24")
	dir := t.TempDir()
	s := spreadOver(h, "192.0.2.1", lose).start("GOMPI_PROFILE=" + dir)
	s[0].awaitLines("connected", 1)
	h[1].ip("route add blackhole 192.0.2.1/32")
	s[0].set("cut")
	s[0].awaitLines("retransmitted", 1)
	h[1].ip("route del blackhole 192.0.2.1/32")
	s.end(true)
	assert.Positive(t, readProfile(dir).Ranks[0].Peers[0].Retransmits)
}

// Each host has an agent, and the files go to the launcher's directory.
func TestProfileComesThroughAgents(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "login"), []byte(`cd / && exec sh -c "$2"`), 0o600))
	j := gompirun(t, 4, "tcp", "-ssh", "sh login", "-host", "a:2,b:2", "-wdir", "/", "-profile", "out", self, ring)
	j.Dir = dir
	j.succeed()
	assertRing(t, readProfile(filepath.Join(dir, "out")), "tcp", "tcp", "tcp", "tcp")
}
