package mpi

import (
	"fmt"
	"sync"

	"github.com/gompi/gompi/progress"
)

// A Persistent is a send or a receive that can be started again and again. It needs
// no freeing.
type Persistent struct {
	comm  *Comm
	start func() Request

	mu   sync.Mutex
	last Request
}

// SendInit returns a persistent [Isend].
func SendInit[T any](c *Comm, buf []T, dest, tag int) *Persistent {
	return &Persistent{comm: c, start: func() Request { return Isend(c, buf, dest, tag) }}
}

// RecvInit returns a persistent [Irecv].
func RecvInit[T any](c *Comm, buf []T, source, tag int) *Persistent {
	return &Persistent{comm: c, start: func() Request { return Irecv(c, buf, source, tag) }}
}

var errActive = fmt.Errorf("%w: the operation has been started, and has not completed", ErrArgument)

// Start starts the operation, whose last start must have completed: so a
// [Callback] of that one can call it.
func (p *Persistent) Start() Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	if progress.Request(p.last).Pending() {
		return p.comm.failed("Start", p.comm.fault("Start", errActive))
	}
	p.last = p.start()
	return p.last
}
