package transporttest

import (
	"errors"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/transport"
)

const (
	copyOps   = transport.Read | transport.Write
	atomicOps = transport.FetchAdd | transport.CompareSwap
	allOps    = copyOps | atomicOps

	wordSize = 8
	// guardSize bytes lie on each side of a buffer. The buffer is aligned for
	// atomic operations, and shares its pages with the guards.
	guardSize = 72
)

var opNames = map[transport.Op]string{
	transport.Read:        "Read",
	transport.Write:       "Write",
	transport.FetchAdd:    "FetchAdd",
	transport.CompareSwap: "CompareSwap",
}

// offered returns those of a set of operations that the back end declares.
func (j *job) offered(set transport.Op) []transport.Op {
	set &= j.openAll(1)[0].limits.Ops
	var ops []transport.Op
	for op := transport.Op(1); op <= set; op <<= 1 {
		if set&op != 0 {
			ops = append(ops, op)
		}
	}
	return ops
}

// A kind says where memory comes from.
type kind string

const (
	ordinary kind = "ordinary memory"
	shared   kind = "heap memory"
)

var kinds = []kind{ordinary, shared}

// A buffer is registered memory between guards.
type buffer struct {
	owner   *endpoint
	region  transport.Region
	bytes   []byte
	guarded []byte
}

// buffer registers size blank bytes.
func (e *endpoint) buffer(k kind, size int, access transport.Access) *buffer {
	b := &buffer{owner: e}
	if k == ordinary {
		b.guarded = make([]byte, size+2*guardSize)
	} else {
		heap := e.config.Heap
		block, err := heap.Alloc(size + 2*guardSize)
		require.NoError(e.job, err)
		e.job.cleanups = append(e.job.cleanups, func() error { return heap.Free(block) })
		b.guarded = block
	}
	fill(b.guarded, blank)
	b.bytes = b.guarded[guardSize:][:size:size]
	b.region = e.register(b.bytes, access)
	return b
}

// register repeats Register until it succeeds.
func (e *endpoint) register(buf []byte, access transport.Access) transport.Region {
	var region transport.Region
	var err error
	defer func() { assert.NoError(e.job, err, "Register never succeeds") }()
	e.job.drive(func() bool {
		region, err = e.dev.Register(buf, access)
		return err == nil
	}, e)
	return region
}

func (b *buffer) deregister() { b.owner.dev.Deregister(b.region) }

// untouched reports whether all is blank but for size bytes at offset.
func (b *buffer) untouched(offset, size int) bool {
	return filled(b.guarded[:guardSize+offset], blank) && filled(b.guarded[guardSize+offset+size:], blank)
}

// between describes an operation on all of local, and the start of remote.
func between(op transport.Op, local, remote *buffer) transport.Transfer {
	return transport.Transfer{Op: op, Peer: remote.owner.self, Local: local.bytes, Region: local.region, Remote: remote.region.Key}
}

// source returns which of the two sides of a Read or Write is copied from.
func source(op transport.Op, local, remote []byte) []byte {
	if op == transport.Read {
		return remote
	}
	return local
}

// attempt posts t until it ends with something other than ErrRefused, or its
// peer is down, and then calls ended.
func (e *endpoint) attempt(t transport.Transfer, ended func(error)) task {
	var o *outcome
	return func() bool {
		if o == nil || o.finished && errors.Is(o.err, transport.ErrRefused) {
			o = e.post(t)
		}
		switch {
		case o != nil && o.finished:
			ended(o.err)
		case o == nil && e.peers[t.Peer].down:
			ended(errDown)
		default:
			return false
		}
		return true
	}
}

var errDown = errors.New("the peer is down")

// transfer carries out t, which must succeed.
func (e *endpoint) transfer(t transport.Transfer) task {
	return e.attempt(t, func(err error) {
		require.NoError(e.job, err, "%s of %d bytes", opNames[t.Op], len(t.Local))
	})
}
