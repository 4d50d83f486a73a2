package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync/atomic"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
)

func Example() {
	err := mpi.Run(2, func(world *mpi.Comm) error {
		node := rpc.New(world)
		shout := rpc.Register(node, "shout", func(ctx context.Context, text string) (string, error) {
			return fmt.Sprintf("%s from %d to %d", strings.ToUpper(text), rpc.Caller(ctx), world.Rank()), nil
		})
		if err := node.Start(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			answer, err := shout.Call(context.Background(), 1, "hello")
			if err != nil {
				return err
			}
			fmt.Println(answer)
		}
		return node.Close()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: HELLO from 0 to 1
}

// Handlers can make calls and wait for them.
func ExampleFunc_Go() {
	err := mpi.Run(3, func(world *mpi.Comm) error {
		node := rpc.New(world)
		var fib *rpc.Func[int, int]
		fib = rpc.Register(node, "fib", func(ctx context.Context, n int) (int, error) {
			if n < 2 {
				return n, nil
			}
			future := fib.Go(ctx, (world.Rank()+1)%world.Size(), n-1)
			a, errA := fib.Call(ctx, world.Rank(), n-2)
			b, errB := future.Wait()
			return a + b, errors.Join(errA, errB)
		})
		if err := node.Start(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(fib.Call(context.Background(), 1, 12))
		}
		return node.Close()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 144 <nil>
}

// No rank knows when the token stops, but Quiesce does.
func ExampleNode_Quiesce() {
	var hops atomic.Int64
	err := mpi.Run(4, func(world *mpi.Comm) error {
		node := rpc.New(world)
		var collatz *rpc.Func[int, rpc.None]
		collatz = rpc.Register(node, "collatz", func(ctx context.Context, n int) (rpc.None, error) {
			switch {
			case n == 1:
				return rpc.None{}, nil
			case n%2 == 0:
				n /= 2
			default:
				n = 3*n + 1
			}
			hops.Add(1)
			return rpc.None{}, collatz.Send(ctx, n%world.Size(), n)
		})
		if err := node.Start(); err != nil {
			return err
		}
		ctx := context.Background()
		if world.Rank() != 0 {
			return errors.Join(node.Quiesce(ctx), node.Close())
		}
		err := errors.Join(collatz.Send(ctx, 0, 27), node.Quiesce(ctx))
		fmt.Println(hops.Load(), "hops")
		return errors.Join(err, node.Close())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 111 hops
}
