package mpi

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// A Holder can hold attributes: it is a [*Comm], a [*Window] or a [Request].
type Holder interface {
	attributes() (*attributes, error)
}

// A Key names an attribute of type V, by which a library keeps state on other
// people's objects. Attributes are local to a rank, and all views of a communicator
// share them. Each call takes constant time.
type Key[V any] struct{ key }

// key is the part of a Key that does not depend on its type.
type key struct {
	// hash counts up, which spreads keys evenly.
	hash     uint32
	onCopy   func(any) (any, error)
	onDelete func(any) error
}

var keysMade atomic.Uint32

// NewKey returns a key that differs from all others. Both hooks may be nil, and
// may call the package.
//
// onCopy makes the value for a duplicate of a communicator, which has none without
// it. Such hooks run as [Comm.Dup] or [Comm.Idup] is called, in the order in which
// their attributes were set.
//
// onDelete gets each value that is replaced or deleted, or whose holder ends: when
// it is freed, or as a request consumed, or as [Comm.Self] and then the world
// closed. A holder's values go in reverse order. The hook's error is that call's.
func NewKey[V any](onCopy func(V) (V, error), onDelete func(V) error) *Key[V] {
	k := &Key[V]{key{hash: keysMade.Add(1)}}
	if onCopy != nil {
		k.onCopy = func(v any) (any, error) { return onCopy(valueAs[V](v)) }
	}
	if onDelete != nil {
		k.onDelete = func(v any) error { return onDelete(valueAs[V](v)) }
	}
	return k
}

// valueAs is v.(V), but allows for the nil value of an interface type.
func valueAs[V any](v any) V {
	typed, _ := v.(V)
	return typed
}

// Get returns h's value for k, and whether there is one.
func (k *Key[V]) Get(h Holder) (v V, ok bool) {
	if c, isComm := h.(*Comm); isComm && c.exists() {
		return valueOf[V](c.shared.attributes.find(&k.key))
	}
	return k.get(h)
}

// get is apart so that Get has nothing to save around a call.
//
//go:noinline
func (k *Key[V]) get(h Holder) (v V, ok bool) {
	table, err := tableOf(h)
	if err != nil {
		return v, false
	}
	return valueOf[V](table.find(&k.key))
}

func valueOf[V any](a *attribute) (v V, ok bool) {
	if a == nil {
		return v, false
	}
	v, _ = a.value.(V)
	return v, true
}

// Set makes v h's value for k.
func (k *Key[V]) Set(h Holder, v V) error {
	table, err := tableOf(h)
	if err == nil {
		err = table.set(&k.key, v)
	}
	return attributeFault("Set", err)
}

// Delete removes h's value for k, if there is one.
func (k *Key[V]) Delete(h Holder) error {
	table, err := tableOf(h)
	if err == nil {
		err = table.remove(&k.key)
	}
	return attributeFault("Delete", err)
}

func tableOf(h Holder) (*attributes, error) {
	if h == nil {
		return nil, fmt.Errorf("%w: the holder is nil", ErrArgument)
	}
	return h.attributes()
}

func attributeFault(op string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("gompi: Key.%s: %w", op, err)
}

func (c *Comm) attributes() (*attributes, error) {
	if err := c.unusable(); err != nil {
		return nil, err
	}
	return &c.shared.attributes, nil
}

// A legacy is the attributes that a duplicate is to get.
type legacy []*attribute

// bequeath runs the copy hooks for the call d, which it refuses if one fails.
func (c *Comm) bequeath(d *call) (copies legacy) {
	if !c.exists() || d.bad != nil {
		return nil
	}
	for _, a := range c.shared.attributes.list() {
		if a.key.onCopy == nil {
			continue
		}
		var value any
		if value, d.bad = a.key.onCopy(a.value); d.bad != nil {
			break
		}
		copies = append(copies, &attribute{key: a.key, value: value})
	}
	return copies
}

func (l legacy) settleOn(dup *Comm) {
	for _, a := range l {
		_ = dup.shared.attributes.set(a.key, a.value) // A new table neither refuses nor replaces.
	}
}

// lapse deletes the copies if err says that there is no duplicate, and returns it.
func (l legacy) lapse(err error) error {
	if err == nil {
		return nil
	}
	for _, a := range slices.Backward(l) {
		if failure := a.deleted(); failure != nil {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// endAttributes runs the hooks of tables that last until closing.
func (env *Env) endAttributes(tables ...*attributes) (err error) {
	env.engine.Guard(func() {
		for _, t := range tables {
			err = errors.Join(err, t.end())
		}
	})
	if err != nil {
		return env.world.fault("Close", err)
	}
	return nil
}
