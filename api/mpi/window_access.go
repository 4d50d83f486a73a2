package mpi

import (
	"errors"
	"fmt"

	"github.com/gompi/gompi/api/internal/window"
	"github.com/gompi/gompi/internal/meter"
)

// Put starts a copy of src to the elements from offset of rank target.
func Put[T any](w *Window[T], src []T, target, offset int) error {
	if w != nil {
		if t := w.known(target, offset, len(src)); t != nil {
			return w.named("Put", t.Put(bytesOf(src), offset*sizeOf[T]()))
		}
	}
	t, err := w.target("Put", target, offset, len(src))
	if t == nil {
		return err
	}
	call, buf := w.begin("Put"), bytesOf(src)
	w.copied(t, target, len(buf), 0)
	return w.end(call, "Put", len(buf), t.Put(buf, offset*sizeOf[T]()))
}

// Get starts to fill dst with the elements from offset of rank target.
func Get[T any](w *Window[T], dst []T, target, offset int) error {
	if w != nil {
		if t := w.known(target, offset, len(dst)); t != nil {
			return w.named("Get", t.Get(bytesOf(dst), offset*sizeOf[T]()))
		}
	}
	t, err := w.target("Get", target, offset, len(dst))
	if t == nil {
		return err
	}
	call, buf := w.begin("Get"), bytesOf(dst)
	w.copied(t, target, 0, len(buf))
	return w.end(call, "Get", len(buf), t.Get(buf, offset*sizeOf[T]()))
}

// Word is any type that windows can change atomically.
type Word interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float32 | ~float64
}

// An AtomicOp combines an element of a window with an operand. Any mix of them is
// atomic, and those of one caller on one target take effect in order.
type AtomicOp uint8

// The atomic operators. AtomicAnd, AtomicOr and AtomicXor are bitwise, for integers.
// AtomicReplace stores the operand, and AtomicKeep ignores it.
const (
	AtomicSum     = AtomicOp(window.Sum)
	AtomicProd    = AtomicOp(window.Prod)
	AtomicMin     = AtomicOp(window.Min)
	AtomicMax     = AtomicOp(window.Max)
	AtomicAnd     = AtomicOp(window.And)
	AtomicOr      = AtomicOp(window.Or)
	AtomicXor     = AtomicOp(window.Xor)
	AtomicReplace = AtomicOp(window.Replace)
	AtomicKeep    = AtomicOp(window.Keep)
)

// refuses returns why op does not apply to words of a kind, or nil.
func (op AtomicOp) refuses(kind window.Kind) error {
	switch {
	case op > AtomicKeep:
		return fmt.Errorf("%w: atomic operator %d is unknown", ErrArgument, op)
	case op >= AtomicAnd && op <= AtomicXor && kind.IsFloat():
		return fmt.Errorf("%w: a bitwise operator needs integers", ErrArgument)
	}
	return nil
}

// Accumulate starts to combine the elements from offset of rank target with those of
// src, each atomically. Floating-point results depend on the order of arrival.
func Accumulate[T Word](w *Window[T], src []T, target, offset int, op AtomicOp) error {
	kind := window.KindOf[T]()
	if err := op.refuses(kind); err != nil {
		return w.fault("Accumulate", err)
	}
	t, err := w.target("Accumulate", target, offset, len(src))
	if t == nil {
		return err
	}
	call, buf := w.begin("Accumulate"), bytesOf(src)
	w.copied(t, target, len(buf), 0)
	return w.end(call, "Accumulate", len(buf), t.Accumulate(kind, window.Op(op), buf, offset*sizeOf[T]()))
}

// FetchAndOp is [Accumulate] for one element, but waits, and returns its former value.
func FetchAndOp[T Word](w *Window[T], operand T, target, offset int, op AtomicOp) (T, error) {
	if err := op.refuses(window.KindOf[T]()); err != nil {
		return 0, w.fault("FetchAndOp", err)
	}
	return fetch(w, "FetchAndOp", window.Op(op), []T{operand}, target, offset)
}

// CompareAndSwap is like [FetchAndOp], but stores replacement if the element has the
// bits of expected.
func CompareAndSwap[T Word](w *Window[T], expected, replacement T, target, offset int) (T, error) {
	return fetch(w, "CompareAndSwap", window.CompareSwap, []T{replacement, expected}, target, offset)
}

func fetch[T Word](w *Window[T], name string, op window.Op, operands []T, target, offset int) (T, error) {
	t, err := w.target(name, target, offset, 1)
	if t == nil {
		return 0, err
	}
	call := w.begin(name)
	w.copied(t, target, sizeOf[T](), 0)
	bits, err := t.Fetch(window.KindOf[T](), op, bytesOf(operands), offset*sizeOf[T]())
	return view[T](One(&bits), 1)[0], w.end(call, name, sizeOf[T](), err) // All supported platforms are little-endian.
}

// Flush waits until the caller's accesses to rank target are complete, there too.
func (w *Window[T]) Flush(target int) error {
	if w != nil {
		if t := w.known(target, 0, 0); t != nil && t.Idle() {
			return w.comm.direct.Err("Flush", 0)
		}
	}
	t, err := w.target("Flush", target, 0, 0)
	if t == nil {
		return err
	}
	call := w.begin("Flush")
	return w.end(call, "Flush", 0, t.Flush())
}

// FlushAll is [Window.Flush] for every rank.
func (w *Window[T]) FlushAll() error { return w.flushAll("FlushAll") }

func (w *Window[T]) flushAll(op string) error {
	if err := w.unusable(); err != nil {
		return w.fault(op, err)
	}
	call := w.begin(op)
	if err := w.end(call, op, 0, w.core.FlushAll()); err != nil {
		return err
	}
	return w.comm.direct.Err(op, 0)
}

// Fence waits until all ranks have called it, and their accesses are complete. It is
// collective. If it fails on one rank, the window fails on all.
func (w *Window[T]) Fence() error {
	err := w.flushAll("Fence")
	if err == nil {
		return w.named("Fence", w.comm.Barrier())
	}
	if w.unusable() == nil && !knownToAll(err) {
		w.comm.revoke(err)
	}
	return err
}

// Lock waits for the lock of rank target, which works as a [sync.RWMutex] does: it
// holds off other lockers, not accesses. It is granted in order of arrival.
func (w *Window[T]) Lock(target int) error {
	return w.locking("Lock", (*window.Target).Lock, target, window.Exclusive)
}

// Unlock flushes rank target, and undoes [Window.Lock].
func (w *Window[T]) Unlock(target int) error {
	return w.locking("Unlock", (*window.Target).Unlock, target, window.Exclusive)
}

// RLock is [Window.Lock] for a lock that is shared with other callers of RLock.
func (w *Window[T]) RLock(target int) error {
	return w.locking("RLock", (*window.Target).Lock, target, window.Shared)
}

// RUnlock flushes rank target, and undoes [Window.RLock].
func (w *Window[T]) RUnlock(target int) error {
	return w.locking("RUnlock", (*window.Target).Unlock, target, window.Shared)
}

func (w *Window[T]) locking(op string, f func(*window.Target, window.Mode) error, target int, mode window.Mode) error {
	t, err := w.target(op, target, 0, 0)
	if t == nil {
		return err
	}
	defer w.begin(op).End(meter.Outcome{})
	if err = f(t, mode); errors.Is(err, window.ErrNotLocked) {
		return w.fault(op, err)
	}
	return w.named(op, err)
}
