package mpi

import (
	"bytes"
	"fmt"

	"github.com/gompi/gompi/internal/collective"
	"github.com/gompi/gompi/internal/hang"
)

// A statement is what a checking rank tells the others of its call.
type statement struct {
	terms
	// text is for people. Zeros pad it.
	text [232]byte
}

// terms is the part of a statement on which all ranks must agree.
type terms struct {
	kind, elements uint32
	root           int32
	blocks         bool
	count          int64
}

// difference names the first term that differs, or returns "".
func (t terms) difference(other terms) string {
	switch {
	case t.kind != other.kind || t.blocks != other.blocks:
		return "operation"
	case t.root != other.root:
		return "root"
	case t.elements != other.elements:
		return "element type"
	case t.count != other.count:
		return "length"
	}
	return ""
}

func (d *call) statement() (s statement) {
	s.terms = terms{d.kind.code, d.typ.Signature, int32(d.root), d.blocks, int64(d.count)}
	text := "a non-blocking " + d.kind.blocking()
	if d.blocks {
		text = d.kind.name
	}
	if d.count > 0 {
		text += fmt.Sprintf(" of %d %s", d.count, d.typ.Name)
	}
	if place := hang.Callers().Site().Place; place != "" {
		const mostPlace = 128
		text += " at " + place[max(len(place)-mostPlace, 0):]
	}
	copy(s.text[:], text)
	return s
}

func (s *statement) describe(rank int, difference string) string {
	text := fmt.Sprintf("rank %d calls %s", rank, bytes.TrimRight(s.text[:], "\x00"))
	if difference == "root" {
		text += fmt.Sprint(" with root ", s.root)
	}
	return text
}

// compare has all ranks of a checking job tell each other of a call, before any of
// its own messages. All find the same first rank that differs from rank 0.
func (c *Comm) compare(d *call) error {
	if d.kind == kindCreate { // Not all ranks call it.
		return nil
	}
	all := make([]statement, c.Size())
	own := all[c.Rank():][:1]
	own[0] = d.statement()
	r := new(collective.Round)
	defer r.End()
	if err := r.Begin(c.collective(), d.tag, c.shared.perNode, len(bytesOf(own)), 0).Allgather(bytesOf(all), bytesOf(own)); err != nil {
		return err
	}
	for rank := range all {
		if what := all[0].difference(all[rank].terms); what != "" {
			return fmt.Errorf("%w on the %s of collective %d of %s: %s, but %s",
				ErrMismatch, what, d.tag, c.Name(), all[0].describe(0, what), all[rank].describe(rank, what))
		}
	}
	return nil
}

// String names the request's operation in a hang report.
func (a *annex) String() string { return a.op }
