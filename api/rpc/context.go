package rpc

import (
	"context"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// An origin is a handler's context. It never changes, so alike calls share one.
type origin struct {
	context.Context
	rank int
	// depth is that of the calls that the handler makes.
	depth uint32
}

type originKey struct{}

func (o *origin) Value(key any) any {
	if key == (originKey{}) {
		return o
	}
	return o.Context.Value(key)
}

// Caller returns the rank that made a call, from its handler's context or one that
// derives from it. For any other it returns -1.
func Caller(ctx context.Context) int {
	if o, ok := ctx.Value(originKey{}).(*origin); ok {
		return o.rank
	}
	return -1
}

func depthOf(ctx context.Context) uint32 {
	if o, ok := ctx.Value(originKey{}).(*origin); ok {
		return o.depth
	}
	return 0
}

// originOf returns the context for a call of the given depth. It needs mu.
func (n *Node) originOf(rank int, depth uint32) *origin {
	p, next := &n.peers[rank], depth%deepest+1
	if p.origin == nil || p.origin.depth != next {
		p.origin = &origin{n.ctx, rank, next}
	}
	return p.origin
}

// inHandler reports whether a handler is on the caller's stack. One that has not
// passed its context on has no known depth, and so must never wait for other calls.
// It is slow.
func inHandler() bool {
	stack := make([]uintptr, 64)
	for runtime.Callers(0, stack) == len(stack) {
		stack = make([]uintptr, 4*len(stack))
	}
	return slices.ContainsFunc(stack, func(pc uintptr) bool {
		name, ours := strings.CutPrefix(runtime.FuncForPC(pc-1).Name(), reflect.TypeFor[Node]().PkgPath())
		return ours && name == ".(*Node).run"
	})
}
