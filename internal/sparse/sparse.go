// Package sparse holds per-peer state in memory that grows with the peers in use.
package sparse

import "iter"

const pageSize = 128

// A Table maps small non-negative integers to pointers. A look-up costs one load
// more than a slice's. The zero Table is empty.
type Table[T any] struct{ pages []*[pageSize]*T }

// Get returns the entry i, or nil.
func (t *Table[T]) Get(i int) *T {
	if n := uint(i) / pageSize; n < uint(len(t.pages)) {
		if page := t.pages[n]; page != nil {
			return page[uint(i)%pageSize]
		}
	}
	return nil
}

// Set replaces the entry i.
func (t *Table[T]) Set(i int, v *T) {
	n := i / pageSize
	if missing := n + 1 - len(t.pages); missing > 0 {
		t.pages = append(t.pages, make([]*[pageSize]*T, missing)...)
	}
	if t.pages[n] == nil {
		t.pages[n] = new([pageSize]*T)
	}
	t.pages[n][i%pageSize] = v
}

// All yields the entries that are not nil, in order.
func (t *Table[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, page := range t.pages {
			if page == nil {
				continue
			}
			for _, v := range page {
				if v != nil && !yield(v) {
					return
				}
			}
		}
	}
}
