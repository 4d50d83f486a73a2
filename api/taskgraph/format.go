package taskgraph

import (
	"reflect"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/api/mpi"
)

// A format is how values of type V travel.
type format[V any] struct {
	signature uint64
	// plain is set if assignment copies a value whole.
	plain  bool
	append func(*wire.Message, V) error
	take   func(*wire.Message) (V, error)
}

func wireFormat[V any](p *plan) format[V] {
	f := wire.For[V]()
	return format[V]{
		signature: f.Signature,
		plain:     f.Plain(),
		append:    func(m *wire.Message, v V) error { return f.Append(m, v, p.codec) },
		take:      func(m *wire.Message) (V, error) { return f.Take(m, p.codec) },
	}
}

// clone returns what another rank would receive for v.
func (f *format[V]) clone(v V) (V, error) {
	if f.plain {
		return v, nil
	}
	var m wire.Message
	if err := f.append(&m, v); err != nil {
		return v, err
	}
	detach(&m)
	return f.take(&m)
}

// Split has the graph's values of type V travel as metadata and a payload, whose
// elements hold no pointers. A large payload moves from the memory that split
// returns to the memory that join gets, and may keep, with no copy on either side.
// So do large slices in the metadata.
func Split[V, M, E any](g *Graph, split func(V) (meta M, payload []E), join func(meta M, payload []E) V) {
	t := reflect.TypeFor[V]()
	if _, err := mpi.ElementType(reflect.TypeFor[E]()); err != nil {
		g.refuse("the payload of %v cannot travel: %v", t, err)
	}
	if split == nil || join == nil {
		g.refuse("splitting %v takes two functions", t)
	}
	metas, payloads := wireFormat[M](g.plan), wireFormat[[]E](g.plan)
	g.splits[t] = format[V]{
		signature: mix(metas.signature) ^ payloads.signature,
		append: func(m *wire.Message, v V) error {
			meta, payload := split(v)
			if err := metas.append(m, meta); err != nil {
				return err
			}
			return payloads.append(m, payload)
		},
		take: func(m *wire.Message) (v V, err error) {
			meta, err := metas.take(m)
			if err != nil {
				return v, err
			}
			payload, err := payloads.take(m)
			if err != nil {
				return v, err
			}
			return join(meta, payload), nil
		},
	}
}
