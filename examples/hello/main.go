// Hello greets from every rank, then adds up a number from each.
//
//	gompirun -n 4 ./examples/hello
package main

import (
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

func main() { mpi.Main(hello) }

func hello(world *mpi.Comm) error {
	fmt.Printf("hello from rank %d of %d\n", world.Rank(), world.Size())

	sum, err := mpi.AllreduceOne(world, world.Rank(), mpi.Sum)
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Println("the ranks add up to", sum)
	}
	return nil
}
