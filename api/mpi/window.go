package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gompi/gompi/api/internal/window"
	"github.com/gompi/gompi/progress"
)

// A Window is a slice on each rank of a communicator, which all of them can access
// with no call by its owner.
//
// Access is open from the start to [Window.Free]. It is complete after the next
// flush, fence or unlock of its target; until then, its order is not defined, and
// its buffer is borrowed. As in Go's memory model, accesses to one element, its
// owner's included, must be ordered unless all read or all are atomic.
type Window[T any] struct {
	// comm is the window's own.
	comm *Comm
	reach
	local     []T
	allocated bool
	table     attributes
	// open is its key among the rank's windows. Deleting that abandons it.
	open *key
}

// AllocWindow returns a window in which the caller has n zeroed elements, from
// [Alloc]. It is collective, and n may differ between ranks. Ranks of one host reach
// each other's memory directly.
func AllocWindow[T any](c *Comm, n int) (*Window[T], error) {
	buf, bad := Alloc[T](c, n)
	w, err := openWindow(c, "AllocWindow", buf, bad)
	if err != nil {
		_ = Free(c, buf) // The first error says more.
		return nil, err
	}
	w.allocated = true
	w.core.Disown()
	return w, nil
}

// ExposeWindow returns a window in which the caller has buf. It is collective.
func ExposeWindow[T any](c *Comm, buf []T) (*Window[T], error) {
	_, bad := carries[T](c, "ExposeWindow")
	return openWindow(c, "ExposeWindow", buf, bad)
}

// A pane describes one rank's part of a window. Its key is zero if it has failed.
type pane struct {
	key    progress.Key
	length int
	// size and signature are the elements'.
	size      int
	signature uint32
}

// openWindow takes part even if bad is set, so that no rank is left waiting.
func openWindow[T any](c *Comm, op string, buf []T, bad error) (w *Window[T], err error) {
	w = &Window[T]{local: buf}
	if w.comm, err = c.Split(0, 0); err != nil { // A duplicate would inherit attributes.
		return nil, cmp.Or(bad, c.named(op, err))
	}
	w.comm.SetLabel("window")
	w.diverted.Store(w.comm.Recorded())
	env, panes := c.shared.env, make([]pane, c.Size())
	own := pane{length: len(buf), size: sizeOf[T](), signature: typeOf[T]().Signature}
	if bad == nil {
		if w.core, bad = window.Open(env.engine, &w.comm.direct, bytesOf(buf)); bad == nil {
			own.key = w.core.Key()
		}
	}
	if err = Allgather(c, panes, []pane{own}); err != nil {
		err = c.named(op, err)
	}
	err = cmp.Or(bad, err)
	for rank := 0; rank < len(panes) && err == nil; rank++ {
		switch p := panes[rank]; {
		case p.key == 0:
			err = c.fault(op, fmt.Errorf("%w: it failed on rank %d", ErrRevoked, rank))
		case p.size != own.size || p.signature != own.signature:
			err = c.fault(op, fmt.Errorf("%w on the element type", ErrMismatch))
		default:
			w.core.Keys, w.lengths = append(w.core.Keys, p.key), append(w.lengths, p.length)
		}
	}
	if err == nil {
		w.open = &NewKey(nil, (*Window[T]).abandon).key
		err = env.windows.set(w.open, w)
	}
	if err != nil {
		if w.comm.revoke(err); w.core != nil {
			_ = w.core.Close() // The first error says more.
		}
		_ = w.comm.Free()
		return nil, err
	}
	return w, nil
}

var (
	errNilWindow   = fmt.Errorf("%w: the window is nil", ErrArgument)
	errWindowFreed = fmt.Errorf("%w: the window was freed", ErrArgument)
	errStillLocked = fmt.Errorf("%w: the caller still holds a lock of a window", ErrArgument)
)

// abandon ends a window on this rank alone. If others may be waiting for a lock that
// it holds, it fails their calls.
func (w *Window[T]) abandon() error {
	err := errors.Join(w.table.end(), w.core.FlushAll())
	if w.core.HoldsLock() {
		w.comm.revoke(errStillLocked)
		err = errors.Join(err, errStillLocked)
	}
	w.freed.Store(true)
	w.diverted.Store(true)
	return err
}

// Free runs the hooks of the window's attributes, completes all access, and ends the
// window. It is collective. The memory from [AllocWindow] is recycled.
func (w *Window[T]) Free() error {
	if err := w.unusable(); err != nil {
		return w.fault("Free", err)
	}
	own := w.comm.shared.env.windows.remove(w.open)
	err := w.comm.Barrier()
	// Unless all ranks are known to be done, one may still have the memory in use.
	if err = cmp.Or(err, w.core.Close(), w.comm.Free()); err == nil && w.allocated {
		err = Free(w.comm, w.local)
	}
	if own != nil {
		return w.fault("Free", own)
	}
	return w.named("Free", err)
}

func (w *Window[T]) exists() bool { return w != nil && w.core != nil }

// unusable returns why w is no window, or nil.
func (w *Window[T]) unusable() error {
	switch {
	case !w.exists():
		return errNilWindow
	case w.freed.Load():
		return errWindowFreed
	}
	return nil
}

func (w *Window[T]) fault(op string, err error) error {
	var c *Comm
	if w.exists() {
		c = w.comm
	}
	return c.fault(op, err)
}

// named restates the error of a step, if there is one, as that of the call op.
func (w *Window[T]) named(op string, err error) error {
	if err == nil {
		return nil
	}
	return w.comm.named(op, err)
}

func (w *Window[T]) attributes() (*attributes, error) {
	if err := w.unusable(); err != nil {
		return nil, err
	}
	return &w.table, nil
}

// Local returns the caller's own part of the window, or nil once that is freed.
func (w *Window[T]) Local() []T {
	if w.unusable() != nil {
		return nil
	}
	return w.local
}

// Len returns how many elements a rank has, or zero if there is no such rank.
func (w *Window[T]) Len(rank int) int {
	if !w.exists() || uint(rank) >= uint(len(w.lengths)) {
		return 0
	}
	return w.lengths[rank]
}

// Shared returns a rank's part of the window itself, or nil if the caller cannot
// address it. It can if that came from [AllocWindow] or [Alloc], and the ranks talk
// through shared memory. Using it is like [Put] and [Get], but needs no flush: any
// message or fence orders it.
func (w *Window[T]) Shared(rank int) ([]T, error) {
	t, err := w.target("Shared", rank, 0, 0)
	if t == nil || t.Mapped == nil {
		return nil, err
	}
	return view[T](t.Mapped, w.lengths[rank]), nil
}

// reach is the part of a window that does not depend on its elements.
type reach struct {
	core *window.Window
	// lengths holds each rank's, in elements.
	lengths []int
	// diverted is set if the window is freed or recorded.
	freed, diverted atomic.Bool
}

// stop is for a window that was abandoned, once its rank has closed.
func (r *reach) stop() { r.core.Stop() }

// known is target for the usual case, in which it is not nil. It inlines.
func (r *reach) known(rank, offset, n int) *window.Target {
	if uint(rank) < uint(len(r.lengths)) && offset >= 0 && n <= r.lengths[rank]-offset && !r.diverted.Load() {
		return r.core.Known(rank)
	}
	return nil
}

// target returns the rank whose n elements from offset the call op accesses. It is
// nil with an error, and for [ProcNull].
func (w *Window[T]) target(op string, rank, offset, n int) (*window.Target, error) {
	err := w.unusable()
	switch {
	case err != nil:
	case rank == ProcNull:
		return nil, nil
	case uint(rank) >= uint(len(w.lengths)):
		err = fmt.Errorf("%w: rank %d is outside 0 to %d", ErrArgument, rank, len(w.lengths)-1)
	case offset < 0 || n > w.lengths[rank]-offset:
		err = fmt.Errorf("%w: %d elements from offset %d are outside the %d of rank %d", ErrArgument, n, offset, w.lengths[rank], rank)
	default:
		// Mapped memory outlives a job that has failed, and would let a loop go on.
		if err := w.comm.direct.Err(op, 0); err != nil {
			return nil, err
		}
		t, err := w.core.Target(rank)
		return t, w.named(op, err)
	}
	return nil, w.fault(op, err)
}
