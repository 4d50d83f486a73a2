package bootstrap

import (
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/auth"
)

const testSecret = "GOMPI_SECRET=sixteen-or-more-characters"

// freePort returns a port that the system does not hand out by itself, nor the
// spares after it.
func freePort(t *testing.T) int {
	for range 100 {
		port := 10000 + int(auth.NewSecret()[0])*32 + os.Getpid()%4*8
		if l, err := net.Listen("tcp", fmt.Sprint(loopback, ":", port)); err == nil {
			l.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// joinAll joins each rank, with its number in place of # in the variables.
func joinAll(ranks int, variables string, opts Options) ([]Job, []error) {
	jobs, errs := make([]Job, ranks), make([]error, ranks)
	together(jobs, func(rank int, _ Job) {
		jobs[rank], errs[rank] = Join(strings.Fields(strings.ReplaceAll(variables, "#", strconv.Itoa(rank))), opts)
	})
	return jobs, errs
}

func mustJoinAll(t *testing.T, ranks int, variables string) []Job {
	t.Helper()
	return mustJoinGroups(t, ranks, variables, groupSize)
}

func mustJoinGroups(t *testing.T, ranks int, variables string, group int) []Job {
	t.Helper()
	jobs, errs := joinAll(ranks, variables, Options{JoinTimeout: watchdog, group: group})
	for _, err := range errs {
		require.NoError(t, err)
	}
	t.Cleanup(func() { together(jobs, func(_ int, job Job) { _ = job.Leave() }) }) // Some tests break the job.
	return jobs
}

func plain(t *testing.T, ranks int) string {
	return fmt.Sprintf("GOMPI_RANK=# GOMPI_SIZE=%d GOMPI_ADDRESS=localhost:%d %s", ranks, freePort(t), testSecret)
}

func TestLaunchersWithoutAStore(t *testing.T) {
	t.Parallel()
	port := freePort(t)
	// torchrun's agent, or anything else, holds the first port and says nothing.
	held, err := net.Listen("tcp", fmt.Sprint(loopback, ":", port))
	require.NoError(t, err)
	defer held.Close()
	const slurm = "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NODELIST=n[7] SLURM_JOB_ID=1 "
	secrets := map[string]bool{}
	for _, variables := range []string{
		plain(t, 3),
		plain(t, 3) + " GOMPI_RANK= JOB_COMPLETION_INDEX=#",
		plain(t, 3) + " GOMPI_RANK= GOMPI_SIZE= OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=3",
		fmt.Sprint("RANK=# WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 MASTER_PORT=", freePort(t)),
		fmt.Sprint(slurm, "SLURM_PROCID=0 TORCHELASTIC_RUN_ID=x TORCHELASTIC_USE_AGENT_STORE=True RANK=# WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 MASTER_PORT=", port),
		fmt.Sprint(slurm, "SLURM_STEP_ID=", os.Getpid()),
		fmt.Sprint(slurm, "SLURM_STEP_RESV_PORTS=", port, "-", port+2),
	} {
		jobs := mustJoinAll(t, 3, variables+" HOME="+t.TempDir())
		secret := jobs[0].Info().Secret
		assert.False(t, secrets[string(secret)], "each job has its own secret")
		secrets[string(secret)] = true
		together(jobs, func(rank int, job Job) {
			info := job.Info()
			assert.Equal(t, Info{Rank: rank, Size: 3, Secret: secret, Hosts: 1, HostRanks: 3, HostCPUs: info.HostCPUs, CPUs: info.CPUs}, info)
			assert.NoError(t, job.Leave())
		})
	}
}

func TestJobOfOne(t *testing.T) {
	for _, environ := range []string{
		"", "PMI_SIZE=1 PMI_RANK=0 PMI_FD=5 SLURM_STEP_NUM_TASKS=2", "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0",
		"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", "SLURM_PROCID=0 SLURM_NTASKS=4", "WORLD_SIZE=4", "RANK=3", "GOMPI_RANK=2",
		"GOMPI_SIZE=1 JOB_COMPLETION_INDEX=5 PMI_SIZE=4",
	} {
		job, err := Join(strings.Fields(environ), Options{})
		require.NoError(t, err, environ)
		info := job.Info()
		assert.True(t, info.Size == 1 && info.InProcess && !info.Launched && info.CPUs >= 1 && len(info.Secret) > 0, environ)
		require.NoError(t, job.Leave())
	}
}

func TestUnusableLauncher(t *testing.T) {
	for environ, want := range map[string]string{
		"PMI_SIZE=4 PMI_RANK=0":                           "PMI_FD is not set",
		"PMI_SIZE=4 PMI_RANK=0 PMI_FD=1000000":            "a wrapper must leave open",
		"PMI_SIZE=4 PMI_RANK=4":                           `PMI_RANK="4" is not a number from 0 to 3`,
		"PMI_PORT=host:1":                                 "PMI_SIZE is not set",
		"OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=0":   "older than 4.1",
		"PMIX_RANK=0":                                     "is not set",
		"SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0":           "SLURM_STEP_NODELIST",
		"WORLD_SIZE=4 RANK=0":                             "MASTER_PORT is not set",
		"GOMPI_SIZE=4 GOMPI_RANK=0":                       "GOMPI_ADDRESS is not set",
		"GOMPI_SIZE=4 GOMPI_RANK=0 GOMPI_ADDRESS=nocolon": "HOST:PORT",
		"GOMPI_SIZE=many":                                 "not a number",
		"GOMPI_ADDRESS=localhost:1":                       "GOMPI_SIZE is not set",
		"JOB_COMPLETION_INDEX=3":                          "GOMPI_SIZE is not set",
	} {
		_, err := Join(strings.Fields(environ), Options{})
		assert.ErrorContains(t, err, strings.Fields(environ)[0])
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "gompirun -n")
	}
}

func TestUserKey(t *testing.T) {
	home := t.TempDir()
	env, path := environment{"HOME=" + home}, filepath.Join(home, ".gompi", "key")
	_, err := Join(append(env, "GOMPI_RANK=1", "GOMPI_SIZE=2", "GOMPI_ADDRESS=elsewhere.invalid:1"), Options{})
	assert.ErrorContains(t, err, "the job needs a secret")
	assert.NoFileExists(t, path, "another host would make another key")
	_, _, err = userKey(append(env, "GOMPI_SECRET=hunter2"), true)
	assert.ErrorContains(t, err, "GOMPI_SECRET has 7 characters")

	keys := make([]string, 16)
	var wg sync.WaitGroup
	for i := range keys {
		wg.Go(func() {
			key, _, err := userKey(env, true)
			keys[i] = string(key)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	assert.Equal(t, strings.Repeat(keys[0], len(keys)), strings.Join(keys, ""))
	files, _ := os.ReadDir(filepath.Dir(path))
	assert.Len(t, files, 1)

	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+keys[0]+"\r\n"), 0o600))
	key, _, err := userKey(env, false)
	require.NoError(t, err)
	assert.Equal(t, keys[0], string(key))
	require.NoError(t, os.Chmod(path, 0o640))
	_, _, err = userKey(env, false)
	assert.ErrorContains(t, err, "chmod 600")
}

func TestStrangersAtRankZero(t *testing.T) {
	variables := plain(t, 2)
	as := func(rank int, more string) (Job, error) {
		return Join(strings.Fields(strings.ReplaceAll(variables, "#", strconv.Itoa(rank))+" "+more), Options{JoinTimeout: watchdog})
	}
	jobs := make([]Job, 2)
	var first sync.WaitGroup
	first.Go(func() {
		var err error
		jobs[0], err = as(0, "")
		assert.NoError(t, err)
	})
	_, err := as(1, "GOMPI_SECRET=that-of-another-job")
	assert.ErrorIs(t, err, auth.ErrSecret)
	assert.ErrorContains(t, err, "this one's is from GOMPI_SECRET")
	_, err = as(1, "GOMPI_SIZE=3")
	assert.ErrorContains(t, err, "rank 1 was told of 3 ranks, and rank 0 of 2")

	var conn net.Conn
	for range 2 * auth.LobbySize { // All stay silent but the last.
		conn, err = net.Dial("tcp", Getenv(strings.Fields(variables), addressVariable))
		require.NoError(t, err)
		defer conn.Close()
	}
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	_, _ = io.Copy(io.Discard, conn) // Ends when rank 0 hangs up.

	jobs[1], err = as(1, "")
	require.NoError(t, err)
	first.Wait()
	_, err = as(1, "")
	assert.ErrorContains(t, err, "rank 1 has already joined")
	together(jobs, func(_ int, job Job) {
		_, err := job.Exchange(nil)
		assert.NoError(t, err)
		assert.NoError(t, job.Leave())
	})
}

func TestRankZeroOfAnotherBuild(t *testing.T) {
	old, err := net.Listen("tcp", loopback+":0")
	require.NoError(t, err)
	defer old.Close()
	go func() {
		if conn, err := old.Accept(); err == nil {
			defer conn.Close()
			fmt.Fprintf(conn, "gompi\x00%16s", "nonce")
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	_, err = Join([]string{"GOMPI_RANK=1", "GOMPI_SIZE=2", "GOMPI_ADDRESS=" + old.Addr().String(), testSecret}, Options{})
	assert.Regexp(t, `wire version 0 and this program version \d`, err)
}

// Each rank runs one program after another, as a script would.
func TestJobsInSequence(t *testing.T) {
	variables := plain(t, 4)
	together(make([]Job, 4), func(rank int, _ Job) {
		for round := range 4 {
			job, err := Join(strings.Fields(strings.ReplaceAll(variables, "#", strconv.Itoa(rank))), Options{JoinTimeout: watchdog, group: 2})
			if !assert.NoError(t, err) {
				return
			}
			if rank == round {
				time.Sleep(50 * time.Millisecond)
			}
			assert.NoError(t, job.Leave())
		}
	})
}

func TestRankNeverComes(t *testing.T) {
	opts := Options{JoinTimeout: 50 * time.Millisecond}
	_, errs := joinAll(1, plain(t, 3), opts)
	assert.ErrorContains(t, errs[0], "rank 1: has not joined")
	_, errs = joinAll(1, plain(t, 3)+" GOMPI_RANK=1", opts)
	assert.ErrorContains(t, errs[0], "reaching rank 0: timed out after 50ms (GOMPI_JOIN_TIMEOUT)")
}

func TestPlace(t *testing.T) {
	at := func(host byte, usable int, mask int64) seat {
		return seat{host: append(make([]byte, hostIDSize-1), host), usable: usable, mask: big.NewInt(mask)}
	}
	for name, c := range map[string]struct {
		seats []seat
		want  Info
	}{
		"bound":   {[]seat{at(1, 2, 0b11), at(1, 2, 0b1100), at(2, 8, 0xff)}, Info{Hosts: 2, HostRanks: 2, HostCPUs: 4, CPUs: 2}},
		"unbound": {[]seat{at(1, 8, 0xff), at(1, 8, 0xff)}, Info{Hosts: 1, HostRanks: 2, HostCPUs: 8, CPUs: 4}},
		"crowded": {[]seat{at(1, 1, 1), at(1, 1, 1), at(1, 1, 1)}, Info{Hosts: 1, HostRanks: 3, HostCPUs: 1, CPUs: 1}},
		"quota":   {[]seat{at(1, 2, 0xffff), at(2, 2, 0xffff)}, Info{Hosts: 2, HostRanks: 1, HostCPUs: 2, CPUs: 2}},
	} {
		var cards [][]byte
		for _, s := range c.seats {
			cards = append(cards, s.encode())
		}
		var got Info
		require.NoError(t, got.place(c.seats[0], cards))
		assert.Equal(t, c.want, got, name)
	}
}
