package mpi

import (
	"reflect"

	"github.com/gompi/gompi/progress"
)

// Channel returns the engine's channel under c, for active messages, remote memory
// access and the rest of package progress. It numbers ranks as c does, obeys c's
// context, and matches c's messages. A library takes that of its own [Comm.Dup].
// It returns nil if c is nil.
func (c *Comm) Channel() *progress.Channel {
	if !c.exists() {
		return nil
	}
	return &c.direct
}

// ElementType returns how the engine knows elements of type t, which must not be
// nil. If t holds a pointer, the error names it and matches [ErrType].
func ElementType(t reflect.Type) (progress.Type, error) {
	e := elementTypeOf(t)
	return e.Type, e.err
}
