package mpi_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/gompi/gompi/api/mpi"
)

// Two processes bring two and three goroutines.
func ExampleComm_RunThreads() {
	err := mpi.Run(2, func(world *mpi.Comm) error {
		return world.RunThreads(2+world.Rank(), func(c *mpi.Comm) error {
			processes := make([]int, c.Size())
			err := mpi.Allgather(c, processes, []int{world.Rank()})
			if c.Rank() == 0 {
				fmt.Println(processes)
			}
			return err
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 0 1 1 1]
}

// Neither rank blocks until it waits for its stream.
func ExampleStream_Enqueue() {
	err := mpi.Run(2, func(world *mpi.Comm) error {
		s, err := world.NewStream()
		if err != nil {
			return err
		}
		c, err := world.OnStream(s)
		if err != nil {
			return err
		}
		x := []int{0}
		if c.Rank() == 0 {
			produce := func() error { x[0] = 42; return nil }
			return errors.Join(s.Enqueue(produce), mpi.EnqueueSend(c, x, 1, 0), s.Wait())
		}
		consume := func() error { fmt.Println(x); return nil }
		return errors.Join(mpi.EnqueueRecv(c, x, 0, 0, nil), s.Enqueue(consume), s.Wait())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [42]
}

func ExampleComm_DupWith() {
	err := mpi.Run(1, func(world *mpi.Comm) error {
		c, err := world.DupWith(mpi.NoAnySource | mpi.NoAnyTag)
		if err != nil {
			return err
		}
		_, err = mpi.Recv[int](c, nil, 0, mpi.AnyTag)
		return err
	})
	fmt.Println(err)
	// Output: rank 0: gompi: rank 0: receive from rank 0, any tag: invalid argument: NoAnyTag was asserted
}
