package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

const (
	maxTrafficBytes = 256 << 20
	maxSkew         = 4095
	incastWindow    = 16
)

// trafficOptions vary the calls and buffers of echo, ring and incast.
type trafficOptions struct {
	bytes, skew                             int
	fresh, records, any, ssend, probe, test bool
	load, done, context                     bool
}

func (o *trafficOptions) toggles() map[string]*bool {
	return map[string]*bool{
		"fresh": &o.fresh, "records": &o.records, "any": &o.any, "ssend": &o.ssend, "probe": &o.probe,
		"test": &o.test, "load": &o.load, "done": &o.done, "context": &o.context,
	}
}

var trafficKeys = append(slices.Sorted(maps.Keys(new(trafficOptions).toggles())), "bytes", "skew")

type record struct {
	weight   float64
	from, to int32
}

func traffic(b *bench) error {
	if b.ranks < 2 {
		return errors.New("needs at least 2 ranks")
	}
	if b.traffic.load {
		defer churn()()
	}
	if b.traffic.records {
		return talk(b, func(i int) record { return record{float64(i + 1), int32(i), int32(-i)} })
	}
	return talk(b, func(i int) byte { return byte(1 + i%127) })
}

// churn starts a goroutine that computes and makes garbage, until stop is called.
func churn() (stop func()) {
	var (
		wg      sync.WaitGroup
		resting atomic.Bool
		scrap   atomic.Pointer[[1024]byte]
	)
	wg.Go(func() {
		for !resting.Load() {
			start := time.Now()
			compute(func() bool { return time.Since(start) >= time.Microsecond })
			scrap.Store(new([1024]byte))
		}
		runtime.KeepAlive(&scrap)
	})
	return func() {
		resting.Store(true)
		wg.Wait()
	}
}

// talk runs a case on elements of type T. Element i of a rank's message is
// stamp(rank+i), and all senders of an incast count as rank 1.
func talk[T comparable](b *bench, stamp func(int) T) error {
	t := &talker[T]{trafficOptions: b.traffic, comm: b.world, rank: b.rank, ranks: b.ranks}
	if t.context {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		t.comm = t.comm.WithContext(ctx)
	}
	step, messages, owner, sender := t.ring, 1, b.rank, t.left()
	switch b.name {
	case "echo":
		step, messages = t.echo, 2
	case "incast":
		step, messages, owner, sender = t.incast, incastWindow*(b.ranks-1), 1, 1
	}
	t.out, t.in = t.buffer(), t.buffer()
	for i := range t.out {
		t.out[i] = stamp(owner + i)
	}
	seconds, _, err := b.measure(func(int) error { return step() })
	if err != nil {
		return err
	}
	for i, got := range t.in {
		if got != stamp(sender+i) && (b.name != "incast" || b.rank == 0) {
			return fmt.Errorf("wrong payload: element %d is %v", i, got)
		}
	}
	b.words = 0
	return b.report(seconds/float64(messages)*1e6, "us")
}

// A talker is one rank of such a case.
type talker[T any] struct {
	trafficOptions
	comm        *mpi.Comm
	rank, ranks int
	out, in     []T
}

// buffer returns a message that starts skew elements into a page.
func (t *talker[T]) buffer() []T {
	width, page := int(reflect.TypeFor[T]().Size()), os.Getpagesize()
	count := (cmp.Or(t.bytes, wordSize) + width - 1) / width
	buf := make([]T, page/width+t.skew+count)
	clear(buf)
	return buf[int(-reflect.ValueOf(buf).Pointer()%uintptr(page))/width+t.skew:][:count]
}

func (t *talker[T]) left() int { return (t.rank + t.ranks - 1) % t.ranks }

func (t *talker[T]) emit(to int) error {
	if t.ssend {
		return mpi.Ssend(t.comm, t.out, to, 0)
	}
	return mpi.Send(t.comm, t.out, to, 0)
}

// envelope readies the buffer of a receive, and returns its source and tag.
func (t *talker[T]) envelope(from int) (source, tag int) {
	if t.fresh {
		t.in = make([]T, len(t.in))
	}
	if t.any {
		return mpi.AnySource, mpi.AnyTag
	}
	return from, 0
}

func (t *talker[T]) absorb(from int) (err error) {
	switch source, tag := t.envelope(from); {
	case t.probe:
		t.in, _, err = mpi.RecvAlloc[T](t.comm, source, tag)
	case t.test || t.done:
		err = t.await(mpi.Irecv(t.comm, t.in, source, tag))
	default:
		_, err = mpi.Recv(t.comm, t.in, source, tag)
	}
	return err
}

func (t *talker[T]) await(r mpi.Request) error {
	for t.test {
		if done, _, err := r.Test(); done {
			return err
		}
	}
	if t.done {
		<-r.Done()
	}
	_, err := r.Wait()
	return err
}

func (t *talker[T]) echo() error {
	if t.rank == 0 {
		return cmp.Or(t.emit(1), t.absorb(1))
	}
	return cmp.Or(t.absorb(0), t.emit(0))
}

func (t *talker[T]) ring() error {
	source, tag := t.envelope(t.left())
	r := mpi.Irecv(t.comm, t.in, source, tag)
	return cmp.Or(t.emit((t.rank+1)%t.ranks), t.await(r))
}

func (t *talker[T]) incast() (err error) {
	if t.rank != 0 {
		for range incastWindow {
			err = cmp.Or(err, t.emit(0))
		}
		return cmp.Or(err, await(t.comm, 0, 0))
	}
	for i := range incastWindow * (t.ranks - 1) {
		err = cmp.Or(err, t.absorb(1+i%(t.ranks-1)))
	}
	for sender := 1; sender < t.ranks; sender++ {
		err = cmp.Or(err, notify(t.comm, sender, 0))
	}
	return err
}
