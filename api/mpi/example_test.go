package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// A program hands its work to Main. Under gompirun -n 4 it prints four lines;
// started by itself, as here, it is a job of one rank.
func Example() {
	mpi.Main(func(world *mpi.Comm) error {
		ranks, err := mpi.AllreduceOne(world, 1, mpi.Sum)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "of", ranks)
		return nil
	})
	// Output: rank 0 of 1
}

// One rank's error fails the others' calls, and Run returns it.
func ExampleRun() {
	err := mpi.Run(3, func(world *mpi.Comm) error {
		if world.Rank() == 2 {
			return errors.New("no input file")
		}
		return world.Barrier()
	})
	fmt.Println(err)
	// Output: rank 2: no input file
}

func ExampleSend() {
	type particle struct {
		ID       int
		Position [3]float64
	}
	err := mpi.Run(2, func(world *mpi.Comm) error {
		const tag = 7
		if world.Rank() == 0 {
			return mpi.Send(world, []particle{{1, [3]float64{0, 0.5, 1}}}, 1, tag)
		}
		buf := make([]particle, 10)
		status, err := mpi.Recv(world, buf, 0, tag)
		fmt.Println(buf[:status.Count])
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [{1 [0 0.5 1]}]
}

func ExampleRecvAlloc() {
	err := mpi.Run(3, func(world *mpi.Comm) error {
		if world.Rank() != 0 {
			return mpi.Send(world, make([]float64, 100*world.Rank()), 0, 0)
		}
		for range world.Size() - 1 {
			values, status, err := mpi.RecvAlloc[float64](world, mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			fmt.Println(len(values), "values from rank", status.Source)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 100 values from rank 1
	// 200 values from rank 2
}

// Ranks in a line exchange their edge cells. ProcNull spares the ends a special case.
func ExampleWaitAll() {
	err := mpi.Run(3, func(world *mpi.Comm) error {
		left, right := world.Rank()-1, world.Rank()+1
		if left < 0 {
			left = mpi.ProcNull
		}
		if right == world.Size() {
			right = mpi.ProcNull
		}
		cells := []int{0, 10*world.Rank() + 1, 10*world.Rank() + 2, 0}
		err := mpi.WaitAll(
			mpi.Irecv(world, cells[:1], left, 0), mpi.Irecv(world, cells[3:], right, 0),
			mpi.Isend(world, cells[1:2], left, 0), mpi.Isend(world, cells[2:3], right, 0),
		)
		fmt.Println(cells)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0 1 2 11]
	// [2 11 12 21]
	// [12 21 22 0]
}

func ExampleRequest_Done() {
	err := mpi.Run(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []int{42}, 1, 0)
		}
		var answer int
		request := mpi.Irecv(world, mpi.One(&answer), 0, 0)
		select {
		case <-request.Done():
		case <-time.After(time.Minute):
			request.Cancel()
		}
		_, err := request.Wait()
		fmt.Println(answer)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 42
}

func ExampleComm_WithContext() {
	err := mpi.Run(1, func(world *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(world.WithContext(ctx), make([]byte, 8), mpi.AnySource, 5)
		return err
	})
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output: true
}

func ExampleComm_Split() {
	err := mpi.Run(6, func(world *mpi.Comm) error {
		row, err := world.Split(world.Rank()/3, world.Rank())
		if err != nil {
			return err
		}
		members := make([]int, row.Size())
		if err := mpi.Allgather(row, members, []int{world.Rank()}); err != nil {
			return err
		}
		if row.Rank() == 0 {
			fmt.Println(members)
		}
		return row.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0 1 2]
	// [3 4 5]
}

func ExampleAllreduce() {
	err := mpi.Run(4, func(world *mpi.Comm) error {
		totals := []float64{1, float64(world.Rank())}
		if err := mpi.Allreduce(world, totals, totals, mpi.Sum); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(totals)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [4 6]
}

// Operands combine in rank order, so a tie goes to the lowest rank.
func ExampleOpOf() {
	type bid struct{ Price, Rank int }
	highest := mpi.OpOf(func(a, b bid) bid {
		if b.Price > a.Price {
			return b
		}
		return a
	})
	err := mpi.Run(4, func(world *mpi.Comm) error {
		prices := []int{3, 8, 5, 8}
		best, err := mpi.AllreduceOne(world, bid{prices[world.Rank()], world.Rank()}, highest)
		if world.Rank() == 0 {
			fmt.Printf("%+v\n", best)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {Price:8 Rank:1}
}

func ExampleAlloc() {
	err := mpi.Run(2, func(world *mpi.Comm) error {
		field, err := mpi.Alloc[float64](world, 1<<16)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			field[1000] = 2.5
		}
		if err := mpi.Bcast(world, field, 0); err != nil {
			return err
		}
		if world.Rank() == 1 {
			fmt.Println(field[1000])
		}
		return mpi.Free(world, field)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 2.5
}
