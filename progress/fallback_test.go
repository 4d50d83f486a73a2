package progress

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/transport"
	"github.com/gompi/gompi/transport/inproc"
	"github.com/gompi/gompi/transport/verbs"
)

// startEach starts the ranks of one job, each with its own candidates.
func startEach(t testing.TB, ranks int, prepare func(bootstrap.Job) (bootstrap.Job, candidates), opts ...Option) ([]*Engine, error) {
	s, err := loadSettings(false, opts)
	require.NoError(t, err)
	jobs, err := bootstrap.InProcess(ranks)
	require.NoError(t, err)
	engines, errs := make([]*Engine, ranks), make([]error, ranks)
	var wg sync.WaitGroup
	for rank, job := range jobs {
		job, c := prepare(job)
		wg.Go(func() { engines[rank], errs[rank] = start(job, s, c) })
	}
	wg.Wait()
	return engines, errors.Join(errs...)
}

// Ranks 0 and 1 share a host, and rank 2 has its own.
func TestChoiceOfTransports(t *testing.T) {
	broken, none := errors.New("no cable"), verbs.ErrNoDevice
	for name, test := range map[string]struct {
		// near and fast hold each rank's problem with that back end.
		near, fast [3]error
		// want names the transports from rank 0 to ranks 1 and 2.
		want   [2]string
		notice string
	}{
		"all is well":     {want: [2]string{"near", "fast"}},
		"no adapters":     {fast: [3]error{none, none, none}, want: [2]string{"near", "slow"}},
		"one lacks it":    {fast: [3]error{2: none}, want: [2]string{"near", "slow"}, notice: "using slow, because transport fast is unavailable on rank 2: " + none.Error()},
		"one is broken":   {fast: [3]error{none, broken, none}, want: [2]string{"near", "slow"}, notice: "using slow, because transport fast is unavailable on rank 1: no cable"},
		"no shared rings": {near: [3]error{1: broken}, want: [2]string{"fast", "fast"}, notice: "using fast, because transport near is unavailable on rank 1: no cable"},
	} {
		t.Run(name, func(t *testing.T) {
			fabric := inproc.New(inproc.Faults{}).Backend()
			backend := func(name string, problem error) transport.Backend {
				return transport.Backend{Name: name, Open: func(c transport.Config) (transport.Device, error) {
					if problem != nil {
						return nil, problem
					}
					return fabric.Open(c)
				}}
			}
			engines, err := startEach(t, 3, func(job bootstrap.Job) (bootstrap.Job, candidates) {
				rank := job.Info().Rank
				return job, candidates{
					backend("near", test.near[rank]), []transport.Backend{backend("fast", test.fast[rank]), backend("slow", nil)},
				}
			}, pairsOnHosts)
			require.NoError(t, err)
			exchangeWith(t, engines, 1, 2)
			closeAll(t, engines)

			e, notices := engines[0], map[string]bool{}
			assert.Equal(t, test.want, [2]string{e.Transport(1), e.Transport(2)})
			assert.Equal(t, test.want[1], engines[2].Transport(0))
			assert.Equal(t, []int{0, 0, 1}, []int{e.Host(0), e.Host(1), e.Host(2)})
			if test.notice != "" {
				notices[test.notice] = true
			}
			assert.Equal(t, notices, e.notices)
		})
	}
}

func TestSharedMemoryAloneCannotSpanHosts(t *testing.T) {
	_, err := InProcess(3, sharedMemory(t), pairsOnHosts)
	require.ErrorContains(t, err, "ranks 0 and 2 cannot share memory")
}
