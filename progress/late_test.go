package progress

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/settings"
)

// pairsOnHosts puts ranks 0 and 1 on one simulated host, 2 and 3 on the next, and so on.
func pairsOnHosts(s *settings.Settings) { s.Host = func(rank int) int { return rank / 2 } }

func eachNetwork(t *testing.T, test func(t *testing.T, opts ...Option)) {
	t.Run("inproc", func(t *testing.T) { test(t) })
	t.Run("tcp", func(t *testing.T) { test(t, WithTransports("tcp")) })
	t.Run("inproc+tcp", func(t *testing.T) { test(t, pairsOnHosts) })
	if runtime.GOOS == "linux" {
		t.Run("shm", func(t *testing.T) { test(t, WithTransports("shm")) })
		t.Run("shm+tcp", func(t *testing.T) { test(t, pairsOnHosts, WithTransports("shm", "tcp")) })
	}
}

// sendTo starts a send from one of c's rank's devices to any endpoint.
func sendTo(c *Channel, from *Device, endpoint int, buf []byte) Request {
	view := *c
	view.dev = from.d
	e := c.engine
	rank, _ := e.locate(endpoint)
	o := from.d.newOp()
	r := Request{o, view.prepare(o, kindSend, buf, raw, e.rank, 0)}
	o.rare, o.size, o.dest = true, len(buf), rank
	from.d.locked(func() { from.d.linkTo(endpoint).send(o, Standard) })
	from.d.port.Wake()
	return r
}

func receiveOn(c *Channel, on *Device, source int, buf []byte) error {
	view := *c
	view.dev = on.d
	_, err := view.Recv(buf, raw, source, 0)
	return err
}

func closeAll(t testing.TB, engines []*Engine) {
	errs := make([]error, len(engines))
	var wg sync.WaitGroup
	for rank, e := range engines {
		wg.Go(func() { errs[rank] = e.Close() })
	}
	wg.Wait()
	require.NoError(t, cmp.Or(errs...))
}

// Only rank 0 learns an address. Its small sends complete before their receives
// are posted, unless there is no budget for them.
func TestLateDevicesTalk(t *testing.T) {
	eachNetwork(t, func(t *testing.T, opts ...Option) {
		for _, budget := range []int{0, 1 << 20} {
			engines, err := InProcess(5, append(opts, WithUnexpectedBudget(budget))...)
			require.NoError(t, err)
			caller, err := engines[0].NewDevice()
			require.NoError(t, err)
			for rank, e := range engines {
				callee, err := e.NewDevice()
				require.NoError(t, err)
				endpoint, err := engines[0].learn(callee.Address())
				require.NoError(t, err)
				mine, theirs := everyone(engines[0], 0), everyone(e, 0)
				for _, size := range []int{10, 1 << 20} {
					want, got := fmt.Appendf(make([]byte, size), "to %d", rank), make([]byte, size+4)
					r := sendTo(mine, caller, endpoint, want)
					if size == 10 && budget > 0 {
						<-r.Done()
					}
					require.NoError(t, receiveOn(theirs, callee, 0, got))
					back := sendTo(theirs, callee, caller.d.endpoint, got)
					again := make([]byte, len(got))
					require.NoError(t, receiveOn(mine, caller, rank, again))
					require.NoError(t, WaitAll([]Request{r, back}))
					require.Equal(t, want, again)
				}
				require.GreaterOrEqual(t, e.reserve.Load(), int64(0))
			}
			closeAll(t, engines)
		}
	})
}

func TestLateDevicesAreBoundedAndReused(t *testing.T) {
	e := newJob(t, 1, WithDevices(2))[0]
	var last *Device
	for range MaxDevices - 2 {
		var err error
		last, err = e.NewDevice()
		require.NoError(t, err)
	}
	_, err := e.NewDevice()
	require.ErrorIs(t, err, ErrArgument)

	require.NoError(t, last.Close())
	require.NoError(t, last.Close())
	again, err := e.NewDevice()
	require.NoError(t, err)
	assert.Equal(t, last.Address(), again.Address())
	_, err = e.NewDevice()
	require.ErrorIs(t, err, ErrArgument, "a second Close gives nothing back")

	require.ErrorIs(t, e.Device(1).Close(), ErrArgument)
	endpoint, err := e.learn(e.Device(1).Address())
	require.NoError(t, err)
	assert.Equal(t, e.devices[1].endpoint, endpoint)
	_, err = e.learn(Address{})
	require.ErrorIs(t, err, ErrArgument)
}

func TestFailureReachesLateDevices(t *testing.T) {
	engines := newJob(t, 2)
	d, err := engines[0].NewDevice()
	require.NoError(t, err)
	failed := make(chan error)
	go func() { failed <- receiveOn(everyone(engines[0], 0), d, 1, nil) }()
	require.ErrorIs(t, engines[1].Abort(3, "enough"), ErrFailed)
	require.ErrorIs(t, <-failed, ErrFailed)
	_, err = engines[0].NewDevice()
	require.ErrorIs(t, err, ErrFailed)
}

func TestManyLateLinksLeaveSomeReserve(t *testing.T) {
	const ranks = 16
	e := newJob(t, ranks, WithDevices(1), WithBackend(sinks(sharedMemoryLimits)))[0]
	reserve, d := e.reserve.Load(), e.devices[0]
	d.locked(func() {
		for endpoint := ranks; endpoint < ranks*MaxDevices; endpoint++ {
			require.GreaterOrEqual(t, d.linkTo(endpoint).window, eagerCost(8))
		}
	})
	assert.Greater(t, e.reserve.Load(), reserve/2)
}

func FuzzLearn(f *testing.F) {
	e := newJob(f, 3, pairsOnHosts)[0]
	d, err := e.NewDevice()
	require.NoError(f, err)
	for _, a := range []Address{{}, d.Address(), e.Device(0).Address()} {
		f.Add(a[:])
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var a Address
		copy(a[:], b)
		if endpoint, err := e.learn(a); err != nil {
			require.ErrorIs(t, err, ErrArgument)
		} else {
			require.Less(t, endpoint, MaxDevices*e.Size())
			require.NotEmpty(t, e.address(endpoint))
		}
	})
}
