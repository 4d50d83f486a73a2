package main

import (
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

func Example() {
	if err := mpi.Run(4, hello); err != nil {
		fmt.Println(err)
	}
	// Unordered output:
	// hello from rank 0 of 4
	// hello from rank 1 of 4
	// hello from rank 2 of 4
	// hello from rank 3 of 4
	// the ranks add up to 6
}
