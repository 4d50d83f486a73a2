package oracle

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/api/mpi"
)

// A machine is the twin of testdata/interpreter.c.
type machine struct {
	name     string
	args     []int // Those of the instruction that are not read yet.
	src, dst []int64
	comms    map[int]*mpi.Comm
	posted   []posted
	record   []string
}

type posted struct {
	mpi.Request
	receiving bool
}

func interpret(world *mpi.Comm, program []instruction) ([]string, error) {
	m := &machine{comms: map[int]*mpi.Comm{0: world}}
	for _, in := range program {
		m.name, m.args = in.name, in.args
		if err := m.execute(); err != nil {
			return nil, fmt.Errorf("%v: %w", in, err)
		}
	}
	return m.record, nil
}

func (m *machine) execute() error {
	switch m.name {
	case "fill":
		m.fill()
		return nil
	case "check":
		return m.check()
	case "copy":
		return mpi.Copy(m.layout(m.dst), m.layout(m.src))
	}
	switch c := m.comms[m.next()]; m.name {
	case "free":
		return c.Free()
	case "alltoallw":
		return m.alltoallLayouts(c)
	case "window":
		return m.window(c)
	case "dup", "split", "create":
		return m.construct(c)
	case "probe", "send", "isend", "recv", "irecv":
		return m.pointToPoint(c)
	default:
		return m.collective(c)
	}
}

func (m *machine) next() (v int) {
	v, m.args = m.args[0], m.args[1:]
	return v
}

func (m *machine) list() (v []int) {
	n := m.next()
	v, m.args = slices.Clone(m.args[:n]), m.args[n:]
	return v
}

func (m *machine) note(format string, args ...any) {
	m.record = append(m.record, fmt.Sprintf(format, args...))
}

func (m *machine) status(s mpi.Status, err error) error {
	m.note("status %d %d %d", s.Source, s.Tag, s.Count)
	return err
}

func (m *machine) fill() {
	state, bits, words := uint64(m.next()), m.next(), m.next()
	both := make([]int64, 2*words)
	for i := range both {
		state = state*6364136223846793005 + 1442695040888963407
		both[i] = int64(state >> (64 - bits))
	}
	m.src, m.dst = both[:words:words], both[words:]
}

func (m *machine) check() error {
	for _, p := range m.posted {
		s, err := p.Wait()
		if p.receiving {
			err = m.status(s, err)
		}
		if err != nil {
			return err
		}
	}
	var sum uint64
	for _, array := range [][]int64{m.src, m.dst} {
		for _, word := range array {
			sum = (sum<<7|sum>>57)*1099511628211 + uint64(word)
		}
	}
	m.posted = nil
	m.note("step %d: %x", m.next(), sum)
	return nil
}

func (m *machine) layout(array []int64) (l mpi.Layout[int64]) {
	buf, kind, n := array[m.next():], m.next(), m.next()
	switch a, b, c := m.list(), m.list(), m.list(); kind {
	case plainSlice, contiguous:
		l = mpi.Contiguous(buf[:n]).On(buf)
	case strided:
		l = mpi.Strided(buf, n, a[0], b[0])
	case indexed:
		l = mpi.Indexed(buf, a, b)
	case subarray:
		l = mpi.Subarray(buf, a, b, c)
	}
	return l.Repeat(m.next(), m.next())
}

func (m *machine) pointToPoint(c *mpi.Comm) error {
	peer, tag := m.next(), m.next()
	if m.name == "probe" {
		return m.status(mpi.Probe[int64](c, peer, tag))
	}
	var r mpi.Request
	receiving, base, plain, n := strings.HasSuffix(m.name, "recv"), m.args[0], m.args[1] == plainSlice, m.args[2]
	switch {
	case m.name == "send":
		return mpi.Send(c, m.src[base:][:n], peer, tag)
	case m.name == "recv":
		return m.status(mpi.Recv(c, m.dst[base:][:n], peer, tag))
	case receiving && plain:
		r = mpi.Irecv(c, m.dst[base:][:n], peer, tag)
	case receiving:
		r = mpi.IrecvLayout(c, m.layout(m.dst), peer, tag)
	case plain:
		r = mpi.Isend(c, m.src[base:][:n], peer, tag)
	default:
		r = mpi.IsendLayout(c, m.layout(m.src), peer, tag)
	}
	m.posted = append(m.posted, posted{r, receiving})
	return nil
}

func (m *machine) alltoallLayouts(c *mpi.Comm) error {
	var dst, src []mpi.Layout[int64]
	for range c.Size() {
		dst, src = append(dst, m.layout(m.dst)), append(src, m.layout(m.src))
	}
	return mpi.AlltoallLayouts(c, dst, src)
}

func (m *machine) construct(c *mpi.Comm) (err error) {
	var made *mpi.Comm
	slot, color, key := m.next(), m.next(), m.next()
	switch blocking := slot%2 == 0; {
	case m.name == "create":
		made, err = c.Create(m.list(), 0)
	case m.name == "dup" && blocking:
		made, err = c.Dup()
	case m.name == "dup":
		_, err = c.Idup(&made).Wait()
	case blocking:
		made, err = c.Split(color, key)
	default:
		_, err = c.Isplit(&made, color, key).Wait()
	}
	m.comms[slot] = made
	m.note("rank %d of %d", max(made.Rank(), -1), made.Size())
	return err
}

// window exposes dst itself, or in place of it a copy in allocated memory.
func (m *machine) window(c *mpi.Comm) (err error) {
	var w *mpi.Window[int64]
	if m.next()&inPlace != 0 {
		w, err = mpi.ExposeWindow(c, m.dst)
	} else if w, err = mpi.AllocWindow[int64](c, len(m.dst)); err == nil {
		copy(w.Local(), m.dst)
	}
	err = errors.Join(err, w.Fence())
	for left := m.next(); left > 0 && err == nil; left-- {
		what, target, at, n := m.next(), m.next(), m.next(), m.next()
		switch own := m.src[m.next():][:n]; what {
		case get:
			err = mpi.Get(w, own, target, at)
		case put:
			err = mpi.Put(w, own, target, at)
		default:
			err = mpi.Accumulate(w, own, target, at, []mpi.AtomicOp{
				mpi.AtomicSum, mpi.AtomicMin, mpi.AtomicMax, mpi.AtomicProd, mpi.AtomicAnd, mpi.AtomicOr, mpi.AtomicXor,
			}[what])
		}
	}
	if err = errors.Join(err, w.Fence()); err != nil {
		return err
	}
	copy(m.dst, w.Local())
	return w.Free()
}
