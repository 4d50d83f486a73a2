package mpi

import (
	"fmt"
	"math"
)

// Alloc returns n zeroed elements in shared, pre-registered memory, from and to
// which large messages move fastest. The collector does not free it: [Free] does.
// It is recycled but never unmapped, so a stale slice cannot fault.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	t, err := carries[T](c, "Alloc")
	if err != nil {
		return nil, err
	}
	if n < 0 || n > math.MaxInt/t.Size {
		return nil, c.fault("Alloc", fmt.Errorf("%w: %d elements of %s", ErrArgument, n, t.Name))
	}
	if n*sizeOf[T]() == 0 {
		return make([]T, n), nil
	}
	buf, err := c.shared.env.engine.Alloc(n * t.Size)
	if err != nil {
		return nil, err
	}
	return view[T](buf, n), nil
}

// Free recycles a slice from [Alloc], made through any communicator of the rank.
// No operation may be using it.
func Free[T any](c *Comm, buf []T) error {
	if !c.exists() {
		return c.fault("Free", errNilComm)
	}
	return c.shared.env.engine.Free(bytesOf(buf[:cap(buf)]))
}
