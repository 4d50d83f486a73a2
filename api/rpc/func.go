package rpc

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/gompi/gompi/api/internal/wire"
	"github.com/gompi/gompi/api/mpi"
)

// A Func is a name by which a node calls functions from A to R.
type Func[A, R any] struct {
	stub
	arguments *wire.Format[A]
	results   *wire.Format[R]
}

// None is an argument or a result that says nothing.
type None = struct{}

// Lookup returns a Func for a function that other ranks register, and sends nothing.
// Their types must have the structure of A and R, or calls fail with [ErrSignature].
func Lookup[A, R any](n *Node, name string) *Func[A, R] {
	f := &Func[A, R]{arguments: wire.For[A](), results: wire.For[R]()}
	f.stub = stub{n, name, identify(name, f.arguments.Signature, f.results.Signature)}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[f.id] = name
	return f
}

// Register has this rank serve calls of a name, and returns what [Lookup] does. The
// handler's context is the node's, not the caller's: it ends once the node can no
// longer be used. See also [Caller].
//
// A nil handler, or a name that is taken, fails [Node.Start], or else the next
// [Node.Quiesce].
func Register[A, R any](n *Node, name string, handler func(context.Context, A) (R, error)) *Func[A, R] {
	f := Lookup[A, R](n, name)
	if handler == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.noteFailure(n.fault(fmt.Sprintf("register %q", name), fmt.Errorf("%w: the handler is nil", mpi.ErrArgument)))
		return f
	}
	n.register(f.id, &function{
		name:      name,
		signature: fmt.Sprintf("takes %v and returns %v", reflect.TypeFor[A](), reflect.TypeFor[R]()),
		invoke: func(ctx context.Context, request wire.Message, reply *wire.Message) (verdict, error) {
			if n.recorded {
				defer n.comm.StartWork("serve", name).End()
			}
			argument, err := f.arguments.Take(&request, n.codec)
			if err != nil {
				return unencodable, err
			}
			result, err := handler(ctx, argument)
			if err != nil {
				return failed, err
			}
			if reply != nil {
				if err := f.results.Append(reply, result, n.codec); err != nil {
					return unencodable, err
				}
			}
			return succeeded, nil
		},
	})
	return f
}

// Call runs the function on a rank, and returns its result.
//
// If ctx ends first, Call returns its error, once the argument's slices are free. The
// function may run all the same.
func (f *Func[A, R]) Call(ctx context.Context, rank int, argument A) (result R, err error) {
	c := calls.Get().(*call)
	if err = f.send(ctx, c, blocking, rank, argument); err == nil {
		result, err = f.receive(ctx, c)
	}
	if err == nil {
		*c = call{waiter: waiter{wake: c.wake}}
		calls.Put(c)
	}
	return result, err
}

// Send has a rank run the function, and returns once the argument's slices are free.
// The result is dropped, and a failure there is reported by [Node.Quiesce].
func (f *Func[A, R]) Send(ctx context.Context, rank int, argument A) error {
	return f.send(ctx, nil, unanswered, rank, argument)
}

// Go starts a call. It borrows the argument's slices until the future is ready.
// Errors arrive through the future, which obeys ctx as [Func.Call] does.
func (f *Func[A, R]) Go(ctx context.Context, rank int, argument A) *Future[R] {
	future := &Future[R]{ctx: ctx, from: f}
	future.err = f.send(ctx, &future.call, deferred, rank, argument)
	return future
}

func (f *Func[A, R]) send(ctx context.Context, c *call, how manner, rank int, argument A) error {
	m := draft(headerSize)
	err := f.arguments.Append(m, argument, f.node.codec)
	if err == nil {
		err = f.start(ctx, c, how, rank, m)
	}
	if err != nil {
		return f.fault(rank, err)
	}
	return nil
}

func (f *Func[A, R]) receive(ctx context.Context, c *call) (result R, err error) {
	if err := f.finish(ctx, c); err != nil {
		return result, err
	}
	if result, err = f.results.Take(&c.reply, f.node.codec); err != nil {
		err = f.fault(c.rank, err)
	}
	return result, err
}

// A Future is a call in progress. Nobody has to wait for it.
type Future[R any] struct {
	ctx  context.Context
	from interface {
		receive(context.Context, *call) (R, error)
	}
	call call

	wait   sync.Once
	result R
	err    error

	watch sync.Once
	done  chan struct{}
}

// Wait returns the call's result, as often as it is asked.
func (f *Future[R]) Wait() (R, error) {
	f.wait.Do(func() {
		if f.err == nil {
			f.result, f.err = f.from.receive(f.ctx, &f.call)
		}
	})
	return f.result, f.err
}

// Done returns a channel that is closed once Wait will not block.
func (f *Future[R]) Done() <-chan struct{} {
	f.watch.Do(func() {
		f.done = make(chan struct{})
		go func() {
			_, _ = f.Wait()
			close(f.done)
		}()
	})
	return f.done
}
