package bootstrap

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"

	"github.com/gompi/gompi/internal/auth"
)

// InProcess returns the ranks of a job that lives in this process. Each holds
// one goroutine until it leaves.
func InProcess(ranks int) ([]Job, error) {
	if ranks < 1 {
		return nil, fmt.Errorf("a job needs at least one rank, not %d", ranks)
	}
	cpus := min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	info := Info{
		Size: ranks, Secret: auth.NewSecret(), InProcess: true,
		Hosts: 1, HostRanks: ranks, HostCPUs: cpus, CPUs: max(1, cpus/ranks),
	}
	h := newHub(ranks)
	jobs := make([]Job, ranks)
	for rank := range jobs {
		feed, err := h.join(rank)
		if err != nil {
			return nil, err
		}
		info.Rank = rank
		jobs[rank] = &localJob{inbox: newInbox(feed, rank), info: info, hub: h}
	}
	return jobs, nil
}

// A localJob calls its hub directly.
type localJob struct {
	*inbox
	info     Info
	hub      *hub
	exchange sync.Mutex
	leave    sync.Once
}

func (j *localJob) Info() Info     { return j.info }
func (j *localJob) Fail(f Failure) { j.hub.fail(j.info.Rank, f) }

func (j *localJob) Exchange(card []byte) ([][]byte, error) {
	if err := checkPayload(card); err != nil {
		return nil, err
	}
	j.exchange.Lock()
	defer j.exchange.Unlock()
	r, err := j.hub.contribute(j.info.Rank, card)
	if err != nil {
		return nil, err
	}
	return j.hub.await(r, j.stop)
}

func (j *localJob) Broadcast(notice []byte) error {
	if err := checkPayload(notice); err != nil {
		return err
	}
	return j.hub.broadcast(j.info.Rank, bytes.Clone(notice))
}

func (j *localJob) Leave() error {
	j.leave.Do(func() {
		j.hub.leave(j.info.Rank)
		j.close()
	})
	return nil
}
