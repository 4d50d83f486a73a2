package progress

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/internal/sharedmem"
	"github.com/gompi/gompi/matching"
	"github.com/gompi/gompi/packetpool"
	"github.com/gompi/gompi/transport"
)

// Join joins the job that launched this process, or starts a job of one rank.
// It returns once all ranks have joined.
func Join(opts ...Option) (*Engine, error) {
	// A rank with bad settings joins with the defaults, to fail the job below.
	s, _ := loadSettings(false, opts)
	job, err := bootstrap.Join(os.Environ(), bootstrap.Options{Silence: s.Silence, JoinTimeout: s.JoinTimeout, Interface: s.TCPInterface})
	if err != nil {
		return nil, fmt.Errorf("gompi: %w", err)
	}
	if s, err = loadSettings(!job.Info().Launched && job.Info().Rank == 0, opts); err != nil {
		return nil, abandon(job, err)
	}
	return start(job, s, backends(s, job.Info()))
}

// InProcess starts a job whose ranks all live in this process. Unless options or
// variables name a transport, they talk through the Go heap.
func InProcess(ranks int, opts ...Option) ([]*Engine, error) {
	if ranks < 1 || ranks > maxRanks {
		return nil, fmt.Errorf("gompi: %w: %d ranks", ErrArgument, ranks)
	}
	s, err := loadSettings(true, opts)
	if err != nil {
		return nil, fmt.Errorf("gompi: %w", err)
	}
	jobs, err := bootstrap.InProcess(ranks)
	if err != nil {
		return nil, fmt.Errorf("gompi: %w", err)
	}
	c := backends(s, jobs[0].Info())
	engines, errs := make([]*Engine, ranks), make([]error, ranks)
	var wg sync.WaitGroup
	for rank, job := range jobs {
		wg.Go(func() { engines[rank], errs[rank] = start(job, s, c) })
	}
	wg.Wait()
	for _, err := range errs {
		if err == nil {
			continue
		}
		for _, e := range engines {
			if e != nil {
				_ = e.Close() // The job has failed with err.
			}
		}
		return nil, err
	}
	return engines, nil
}

func loadSettings(warn bool, opts []Option) (settings.Settings, error) {
	if warn {
		for _, w := range settings.Warnings(os.Environ()) {
			fmt.Fprintln(os.Stderr, "gompi:", w)
		}
	}
	return settings.Load(os.Environ(), opts...)
}

// abandon fails a job that this rank cannot take part in.
func abandon(job bootstrap.Job, err error) error {
	rank := job.Info().Rank
	if f, ok := errors.AsType[*bootstrap.Failure](err); ok {
		err = failureCause(f).in(rank, "join")
	} else {
		job.Fail(bootstrap.Failure{Rank: rank, Code: 1, Cause: err.Error()})
		err = fmt.Errorf("gompi: rank %d: %w", rank, err)
	}
	return errors.Join(err, job.Leave())
}

func start(job bootstrap.Job, s settings.Settings, c candidates) (*Engine, error) {
	info := job.Info()
	packets, err := packetpool.New(packetpool.Config{
		PacketSize: packetPayload + transport.PacketOverhead, Limit: s.Packets, Reserve: s.Packets / 2,
	})
	if err != nil {
		return nil, abandon(job, err)
	}
	e := &Engine{
		table: matching.New[*op](), rank: info.Rank, job: job, settings: s, packets: packets, heap: sharedmem.NewHeap(),
		spin:             s.Spin,
		sharesCores:      !info.InProcess && info.HostRanks > info.HostCPUs,
		sharesProcessors: info.InProcess && info.Size > min(runtime.GOMAXPROCS(0), info.HostCPUs),
		sweeps:           make(chan struct{}, 1),
		revoked:          map[revoked]*cause{}, notices: map[string]bool{}, memories: map[Key]*Memory{},
		stopped: make(chan struct{}),
	}
	e.hearing.summons = make(chan struct{})
	e.noteStopped = sync.OnceFunc(func() { close(e.stopped) })
	e.crowded = e.sharesCores || e.sharesProcessors
	e.reserve.Store(int64(s.UnexpectedBudget / 2))
	e.prepareNoise()
	e.unwatch = e.watchForHangs()
	if err := e.connect(c); err != nil {
		e.unwatch()
		return nil, abandon(job, errors.Join(err, e.packets.Close(), e.heap.Close()))
	}
	e.ctx, e.end = context.WithCancelCause(context.Background())
	e.close = sync.OnceValue(e.shutDown)
	for _, d := range e.devices {
		d.launch()
	}
	e.startNoise()
	e.workers.Go(e.monitor)
	e.startRecording()
	return e, nil
}
