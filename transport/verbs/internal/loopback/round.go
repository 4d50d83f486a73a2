package loopback

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"runtime"
	"time"

	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// An operation is one of a round's requests, and its ID.
type operation uint64

const (
	inlineSend operation = iota
	send
	write
	read
	fetchAdd
	compareSwap
	// The IDs of receives follow.
	inlineReceive
	receive
)

func (o operation) String() string {
	return [...]string{
		"an inline send", "a send", "a write", "a read", "a fetch-and-add", "a compare-and-swap", "an inline receive", "a receive",
	}[o]
}

func (t *test) segment(b []byte) provider.Segment {
	return provider.Segment{Addr: provider.Address(b), Length: uint32(len(b)), Lkey: t.region.LocalKey}
}

// round does each operation once, with sizes and doorbells that depend on i.
func (t *test) round(from, to provider.QP, i int) error {
	_, _ = t.random.Read(t.source) // It never fails.
	short, long := t.source[:t.inline-i*13%(t.inline+1)], t.source[:slotSize-i*83]
	immediate, before, operand := uint32(t.random.Uint64()), t.random.Uint64(), t.random.Uint64()
	binary.NativeEndian.PutUint64(t.added, before)
	binary.NativeEndian.PutUint64(t.swapped, before)

	remote := func(id operation, op provider.Opcode, local, there []byte) provider.Request {
		return provider.Request{
			ID: uint64(id), Op: op, Flags: provider.Signal, Local: t.segment(local),
			RemoteKey: t.region.RemoteKey, RemoteAddr: provider.Address(there), CompareAdd: operand,
		}
	}
	requests := []provider.Request{
		{ID: uint64(inlineSend), Op: provider.Send, Immediate: ^immediate},
		{ID: uint64(send), Op: provider.Send, Flags: provider.Signal, Local: t.segment(long), Immediate: immediate},
		remote(write, provider.Write, long, t.written),
		remote(read, provider.Read, t.readBack[:len(long)], t.written),
	}
	word := func(v uint64) []byte { return binary.NativeEndian.AppendUint64(nil, v) }
	results := []result{{inlineSend, t.receivedInline, short}, {send, t.received, long}, {write, t.written, long}, {read, t.readBack, long}}
	if t.adapter.Attributes().Atomics != provider.NoAtomics {
		swap := remote(compareSwap, provider.CompareSwap, t.swapped[8:], t.swapped)
		swap.CompareAdd, swap.Swap = before, operand
		requests = append(requests, remote(fetchAdd, provider.FetchAdd, t.added[8:], t.added), swap)
		results = append(results,
			result{fetchAdd, t.added, append(word(before+operand), word(before)...)},
			result{compareSwap, t.swapped, append(word(operand), word(before)...)})
	}
	want := map[operation]provider.Completion{
		inlineReceive: {QP: to.Number(), Length: uint32(len(short)), Immediate: ^immediate},
		receive:       {QP: to.Number(), Length: uint32(len(long)), Immediate: immediate},
	}
	err := cmp.Or(t.queues.Receive(uint64(inlineReceive), t.segment(t.receivedInline)), t.queues.Receive(uint64(receive), t.segment(t.received)), t.queues.Arm())
	for j := 0; j < len(requests) && err == nil; j++ {
		if r := &requests[j]; j == 0 {
			from.PushInline(r, short[:len(short)/2], short[len(short)/2:])
		} else {
			from.Push(r)
			want[operation(r.ID)] = provider.Completion{QP: from.Number()}
		}
		if i%3 != 0 || j == len(requests)-1 {
			err = from.Ring()
		}
	}
	if err == nil {
		err = t.await(want)
	}
	for _, r := range results {
		if err == nil && !bytes.HasPrefix(r.got, r.want) {
			err = fmt.Errorf("%s left wrong bytes", r.of)
		}
	}
	return err
}

// A result is what an operation should leave at the start of some memory.
type result struct {
	of        operation
	got, want []byte
}

// await takes one event, and the completions that are wanted.
func (t *test) await(want map[operation]provider.Completion) error {
	start := time.Now()
	woken := t.event(t.patience)
	if woken {
		start = time.Now()
	}
	var batch [depth + receives]provider.Completion
	for len(want) > 0 {
		waited := time.Since(start)
		n, err := t.queues.Poll(batch[:])
		for _, c := range batch[:n] {
			err = cmp.Or(err, tick(want, c))
		}
		switch {
		case err != nil:
			return err
		case n > 0:
		case waited > t.patience:
			return fmt.Errorf("%d completions have not come after %v", len(want), t.patience)
		case waited > time.Millisecond:
			time.Sleep(time.Millisecond)
		default:
			runtime.Gosched()
		}
	}
	// The time may have run out while the process was stopped.
	if !woken && !t.event(t.patience/10) {
		return fmt.Errorf("work completes, but no event has said so after %v", t.patience)
	}
	return nil
}

func (t *test) event(within time.Duration) bool {
	select {
	case <-t.events:
		return true
	case <-time.After(within):
		return false
	}
}

// tick takes c off the list.
func tick(want map[operation]provider.Completion, c provider.Completion) error {
	id := operation(c.ID)
	if c.Status != provider.Success && id <= receive {
		return fmt.Errorf("%s: %w", id, c.Status)
	}
	w, ok := want[id]
	if !ok || c.QP != w.QP || id >= inlineReceive && (c.Length != w.Length || c.Immediate != w.Immediate) {
		return fmt.Errorf("completion %+v is not one that is due", c)
	}
	delete(want, id)
	return nil
}
