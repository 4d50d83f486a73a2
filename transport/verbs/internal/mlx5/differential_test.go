//go:build linux

package mlx5

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/racesync"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// differences lists each field of a command in which the provider departs from
// libmlx5, beyond the settings in likeOurs. There are three more departures:
//   - The doorbell page is mapped readable too.
//   - Closing the device frees its protection domain, with no command for that.
//   - A closed queue pair's completions stay in the queue, so its user index is
//     not used again.
var differences = map[string]string{
	"get_context.Flags":   "no direct firmware commands (DEVX) are needed",
	"get_context.LibCaps": "one doorbell page comes with the context, and no more are allocated later",
	"create_srq.MaxWr":    "the library doubles the ring, to park receives that meet a page fault",
	"create_qp.MaxSendWr": "the library reserves room in each request for binding memory windows",
	"create_qp.MaxInline": "the library rounds up what the kernel ignores",
	"create_qp.ECE":       "no connection options are negotiated",
	"destroy_qp.Sizes":    "all destroy commands share the longest response",
	"destroy_srq.Sizes":   "likewise",
}

// addresses are fields that lead into the process, or mean nothing to the kernel.
var addresses = []string{"Response", "UserHandle", "Ring", "Record", "Channel"}

func TestSameAsStockLibrary(t *testing.T) {
	dir := buildStock(t)
	t.Run("Commands", func(t *testing.T) { testCommands(t, dir) })
	t.Run("Syndromes", func(t *testing.T) { testSyndromes(t, dir) })
	seeds, stride := uint64(4), 1
	if testing.Short() || racesync.Enabled {
		seeds, stride = 1, 7
	} else {
		t.Run("CountersWrap", func(t *testing.T) { testCountersWrap(t, dir) })
	}
	for seed := range seeds {
		t.Run(fmt.Sprintf("Random/seed=%d", seed), func(t *testing.T) { testRandom(t, dir, seed) })
	}
	for _, o := range []mlx5test.Options{{}, {NoCombining: true}} {
		t.Run(fmt.Sprintf("InlineSizes/NoCombining=%t", o.NoCombining), func(t *testing.T) { testInlineSizes(t, dir, o, stride) })
	}
}

func testCommands(t *testing.T, dir string) {
	w := newTwins(t, dir, 0, mlx5test.Options{}, 100, 20)
	for _, sh := range slices.Concat(shapes, shapes) {
		w.connect(sh)
	}
	w.close()
	// The library also queries the device and port for its own use, when it opens them.
	ours, stock := w.ours.device.Commands(), w.stock.device.Commands()
	require.Equal(t, []string{"get_context", "alloc_pd", "query_device", "query_port", "mmap"}, names(ours[:5]))
	require.Equal(t, []string{"get_context", "mmap", "query_device", "query_port", "alloc_pd", "query_device", "query_port"}, names(stock[:7]))
	require.Equal(t, "dealloc_pd", stock[len(stock)-1].Name)
	stock = slices.Concat(stock[:1], stock[4:7], stock[1:2], stock[7:len(stock)-1])
	require.Equal(t, names(stock), names(ours))

	found := map[string]bool{}
	for i, c := range ours {
		for field, value := range c.Fields {
			name, want := c.Name+"."+field, stock[i].Fields[field]
			if value != want && !slices.Contains(addresses, field) {
				found[name] = true
				assert.Contains(t, differences, name, "libmlx5 has %s, and the provider %s", want, value)
			}
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(differences)), slices.Collect(maps.Keys(found)))
}

func names(commands []mlx5test.Command) (names []string) {
	for _, c := range commands {
		names = append(names, c.Name)
	}
	return names
}

// drain carries out and polls all that has been rung.
func (w *twins) drain() {
	w.work(math.MaxInt)
	const room = 512
	require.Less(w.t, w.poll(room), room)
}

// testInlineSizes starts a request of every size on each of the ring's last
// blocks, so that it wraps at every point at which it can.
func testInlineSizes(t *testing.T, dir string, o mlx5test.Options, stride int) {
	const ringBlocks = 16
	w := newTwins(t, dir, 0, o, 8, 2)
	defer w.close()
	sh := shape{inline: 316, depth: 2, stockDepth: 2}
	qp, next := w.connect(sh), 0
	send := func(size int) {
		w.receive(1, 512)
		w.push(qp, w.request(provider.Send, size, true), true)
		w.ring(qp)
		w.drain()
		next = (next + blocks(inlineSegments(size))) % ringBlocks
	}
	for size := 0; size <= sh.inline; size += stride {
		for before := 1; before <= blocks(inlineSegments(size)); before++ {
			for gap := 1; gap > 0; {
				if gap = (2*ringBlocks - before - next) % ringBlocks; gap > 0 {
					send(min(gap, 5)*blockSize - inlineOffset)
				}
			}
			send(size)
			w.compare()
		}
	}
	assert.Len(t, w.statuses, 1, "all succeeds")
}

func testSyndromes(t *testing.T, dir string) {
	w := newTwins(t, dir, 0, mlx5test.Options{}, 16, 4)
	defer w.close()
	for syndrome := byte(1); syndrome <= 0x24; syndrome++ {
		for _, order := range []func(*mlx5test.Device, byte){(*mlx5test.Device).FailNext, (*mlx5test.Device).FailNextReceive} {
			qp := w.connect(shapes[2])
			order(w.ours.device, syndrome)
			order(w.stock.device, syndrome)
			w.receive(w.freeReceives, 64)
			for range 3 { // The later ones are flushed, though they ask for nothing.
				w.push(qp, w.request(provider.Send, 8, false), true)
			}
			w.ring(qp)
			w.drain()
		}
	}
	w.compare()
	assert.ElementsMatch(t, append(slices.Collect(maps.Values(statuses)), provider.OtherFailure), slices.Collect(maps.Keys(w.statuses)))
}

// The counts of send blocks and of receives have 16 bits.
func testCountersWrap(t *testing.T, dir string) {
	const batch = 250
	w := newTwins(t, dir, 0, mlx5test.Options{}, 2*batch, batch)
	defer w.close()
	qp := w.connect(shape{inline: 44, depth: 1024, stockDepth: 256})
	for range 1<<16/batch + 2 {
		w.receive(batch, 64)
		for i := range batch {
			w.push(qp, w.request(provider.Send, 1, i%50 == 49), true)
		}
		w.ring(qp)
		w.drain()
		w.compare()
	}
	assert.Len(t, w.statuses, 1, "all succeeds")
}

// testRandom mixes every call on several queue pairs, which now and then fail.
func testRandom(t *testing.T, dir string, seed uint64) {
	const receives, maxLength = 100, 2000
	w := newTwins(t, dir, seed, mlx5test.Options{}, receives+32*len(shapes), receives)
	defer w.close()
	var live []int
	for _, sh := range shapes {
		live = append(live, w.connect(sh))
	}
	w.receive(receives, maxLength)
	for range 1500 {
		i := w.random.IntN(len(shapes))
		switch w.random.IntN(8) {
		case 0, 1, 2:
			if doomed := w.burst(live[i], shapes[i], maxLength); doomed {
				w.drain()
				live[i] = w.connect(shapes[i])
			}
		case 3, 4:
			w.work(w.random.IntN(12))
		case 5:
			w.poll(1 + w.random.IntN(32))
		case 6:
			w.receive(w.freeReceives, maxLength)
		case 7:
			w.arm()
		}
		w.compare()
	}
	assert.Greater(t, w.statuses[provider.Success], 500)
	assert.Greater(t, len(w.statuses), 3, "kinds of outcome: %v", w.statuses)
	assert.Greater(t, w.ours.taken, 8, "events")
}

// burst posts a few random requests, and reports whether one is bound to fail.
func (w *twins) burst(qp int, sh shape, maxLength int) (doomed bool) {
	ops := []provider.Opcode{provider.Send, provider.Send, provider.Write, provider.Read, provider.FetchAdd, provider.CompareSwap}
	room := sh.stockDepth - len(w.inFlight[w.ours.qps[qp].Number()])
	count := min(room, max(1, w.random.IntN(10)-4))
	for i := range count {
		op, size := ops[w.random.IntN(len(ops))], max(0, w.random.IntN(maxLength+200)-200)
		inline := op == provider.Send && w.random.IntN(3) > 0
		if inline {
			size %= sh.inline + 1
		} else if op.Atomic() {
			size = 8
		}
		r := w.request(op, size, i == room-1 || w.random.IntN(2) == 0)
		if !inline && size > 0 && w.random.IntN(60) == 0 {
			doomed = true
			switch {
			case w.random.IntN(3) == 0:
				r.Local.Lkey++
			case op == provider.Send:
				r.Local = w.segment(maxLength + 1)
			case op.Atomic():
				r.RemoteAddr++
			default:
				r.RemoteKey++
			}
		}
		w.push(qp, r, inline)
	}
	if count > 0 {
		w.ring(qp)
	}
	return doomed
}
