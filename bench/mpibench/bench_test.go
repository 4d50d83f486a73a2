package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
)

var quickTiming = timing{
	warmup:  time.Millisecond,
	measure: 4 * time.Millisecond,
	batch:   100 * time.Microsecond,
	burst:   50 * time.Microsecond,
	overlap: time.Millisecond,
}

func runQuickly(t *testing.T, ranks int, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	opts, err := parseOptions(args)
	require.NoError(t, err)
	var out, diag strings.Builder
	err = mpi.Run(ranks, func(world *mpi.Comm) error {
		return run(world, opts, quickTiming, &out, &diag)
	})
	return out.String(), diag.String(), err
}

func TestCases(t *testing.T) {
	tests := []struct {
		ranks int
		args  string
		want  string // With # for each value.
	}{
		{2, "latency", "latency size=8 ranks=2 threads=1 # us\n"},
		{2, "latency size=64,262144 alloc=1", "latency/alloc=1 size=64 ranks=2 threads=1 # us\n" +
			"latency/alloc=1 size=262144 ranks=2 threads=1 # us\n"},
		{2, "rate multiple=1", "rate/multiple=1 size=8 ranks=2 threads=1 # Mmsg/s\n"},
		{2, "bandwidth size=65536 touch=0", "bandwidth size=65536 ranks=2 threads=1 # GB/s\n"},
		{2, "bandwidth size=4104 touch=1", "bandwidth/touch=1 size=4104 ranks=2 threads=1 # GB/s\n"},
		{2, "mtrate threads=3", "mtrate size=8 ranks=2 threads=3 # Mmsg/s\n"},
		{2, "mtlatency threads=4 comms=1", "mtlatency/comms=1 size=8 ranks=2 threads=4 # us\n"},
		{2, "match", "match size=8 ranks=2 threads=1 # ns\n"},
		{2, "match n=50 unexpected=1 size=24", "match/n=50/unexpected=1 size=24 ranks=2 threads=1 # ns\n"},
		{2, "burst", "burst size=8 ranks=2 threads=1 # us\n"},
		{2, "overlap size=1048576", "overlap size=1048576 ranks=2 threads=1 # ms\n"},
		{2, "busy", "busy size=8 ranks=2 threads=1 # us\n"},
		{2, "amrate", "amrate size=8 ranks=2 threads=1 # Mmsg/s\n"},
		{2, "amlatency size=262144", "amlatency size=262144 ranks=2 threads=1 # us\n"},
		{2, "contrate", "contrate size=8 ranks=2 threads=1 # Mmsg/s\n"},
		{3, "barrier", "barrier size=0 ranks=3 threads=1 # us\n"},
		{3, "bcast size=80", "bcast size=80 ranks=3 threads=1 # us\n"},
		{3, "allreduce size=80", "allreduce size=80 ranks=3 threads=1 # us\n"},
		{3, "reduce size=80", "reduce size=80 ranks=3 threads=1 # us\n"},
		{3, "scan size=80", "scan size=80 ranks=3 threads=1 # us\n"},
		{3, "reducescatter size=80", "reducescatter size=80 ranks=3 threads=1 # us\n"},
		{3, "gather size=80", "gather size=80 ranks=3 threads=1 # us\n"},
		{3, "scatter size=80", "scatter size=80 ranks=3 threads=1 # us\n"},
		{3, "allgather size=80", "allgather size=80 ranks=3 threads=1 # us\n"},
		{3, "alltoall size=80", "alltoall size=80 ranks=3 threads=1 # us\n"},
		{3, "bcast nonblocking=1", "bcast/nonblocking=1 size=8 ranks=3 threads=1 # us\n"},
		{3, "alltoall varied=1", "alltoall/varied=1 size=8 ranks=3 threads=1 # us\n"},
		{3, "dup", "dup size=0 ranks=3 threads=1 # us\n"},
		{5, "split", "split size=0 ranks=5 threads=1 # us\n"},
		{2, "rma get=1", "rma/get=1 size=8 ranks=2 threads=1 # us\n"},
		{2, "rma create=1 size=80", "rma/create=1 size=80 ranks=2 threads=1 # us\n"},
		{1, "attr", "attr size=0 ranks=1 threads=1 # ns\n"},
		{1, "typedcopy rows=7 pack=1", "typedcopy/rows=7/pack=1 size=5600 ranks=1 threads=1 # us\n"},
		{1, "reducelocal", "reducelocal size=80 ranks=1 threads=1 # ns\n"},
		{1, "latency goroutines=2", "latency/goroutines=2 size=8 ranks=2 threads=1 # us\n"},
		{2, "rate stream=1 assert=1", "rate/stream=1/assert=1 size=8 ranks=2 threads=1 # Mmsg/s\n"},
		{1, "channel n=1", "channel/n=1 size=8 ranks=2 threads=1 # us\n"},
		{2, "echo bytes=1", "echo/bytes=1 size=0 ranks=2 threads=1 # us\n"},
		{2, "echo bytes=70001 skew=3 ssend=1 probe=1", "echo/bytes=70001/skew=3/ssend=1/probe=1 size=0 ranks=2 threads=1 # us\n"},
		{3, "ring records=1 fresh=1 done=1 context=1", "ring/records=1/fresh=1/done=1/context=1 size=0 ranks=3 threads=1 # us\n"},
		{4, "incast any=1 test=1 load=1", "incast/any=1/test=1/load=1 size=0 ranks=4 threads=1 # us\n"},
		{3, "halo rows=2 cols=5 part=2", "halo/rows=2/cols=5/part=2 size=40 ranks=3 threads=1 # us\n"},
		{4, "startup", ""},
	}
	value := regexp.MustCompile(`\d+\.\d{4}`)
	tested := map[string]bool{}
	for _, tt := range tests {
		args := strings.Fields(tt.args)
		tested[args[0]] = true
		t.Run(tt.args, func(t *testing.T) {
			stdout, stderr, err := runQuickly(t, tt.ranks, args...)
			require.NoError(t, err)
			assert.Equal(t, tt.want, value.ReplaceAllString(stdout, "#"))
			if args[0] == "busy" {
				assert.Regexp(t, `^busy: \d+ round trips, mean [\d.]+ us, 99th percentile [\d.]+ us\n$`, stderr)
			} else {
				assert.Empty(t, stderr)
			}
		})
	}
	assert.Len(t, tested, len(cases), "every case has a test")
}

func TestRefusals(t *testing.T) {
	_, _, err := runQuickly(t, 3, "latency")
	assert.ErrorContains(t, err, "needs exactly 2 ranks, not 3")
	_, _, err = runQuickly(t, 2, "match", "n="+strconv.Itoa(maxPortableTag+1))
	assert.ErrorContains(t, err, "portable tag range")
	_, _, err = runQuickly(t, 1, "startup", "cpuprofile="+filepath.Join(t.TempDir(), "absent", "cpu"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestCPUProfile(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "cpu")
	stdout, _, err := runQuickly(t, 1, "reducelocal", "cpuprofile="+prefix)
	require.NoError(t, err)
	assert.NotContains(t, stdout, "cpuprofile")
	profile, err := os.ReadFile(prefix + ".0.prof")
	require.NoError(t, err)
	assert.NotEmpty(t, profile)
}

func TestBuffers(t *testing.T) {
	for _, words := range []int{1, 100, 5000} {
		src, dst, err := new(bench).buffers(3, words, 2*words)
		require.NoError(t, err)
		assert.Len(t, src, words)
		assert.Equal(t, make([]float64, 2*words), dst)
		for _, buf := range [][]float64{src, dst} {
			assert.Zero(t, reflect.ValueOf(buf).Pointer()%uintptr(os.Getpagesize()))
		}
		assert.NoError(t, check(src, 3, 0))
		assert.Error(t, check(src, 2, 0), "another owner")
		assert.Error(t, check(src, 3, 1), "shifted")
		assert.Error(t, check(dst, 0, 0), "never received")
	}
}

func TestResize(t *testing.T) {
	const ms = time.Millisecond
	for _, tt := range []struct {
		n    int
		took time.Duration
		want int
	}{
		{1024, 4 * ms, 2048}, {1024, 5 * ms, 1024},
		{8, 74 * ms, 16}, {8, 75 * ms, 8}, {16, 74 * ms, 16},
		{8, 151 * ms, 4}, {1, 151 * ms, 1},
	} {
		assert.Equal(t, tt.want, standardTiming.resize(tt.n, tt.took), "%d steps in %v", tt.n, tt.took)
	}
}
