package main

import (
	"fmt"

	"github.com/gompi/gompi/api/mpi"
)

// Every division of the rod gives the result of one rank alone.
func Example() {
	for _, ranks := range []int{1, 3} {
		if err := mpi.Run(ranks, both); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// 1 ranks: 76.749212 degrees after 526 sweeps
	// 2 ranks: 76.749212 degrees after 526 sweeps
	// 3 ranks: 76.749212 degrees after 526 sweeps
	// 7 ranks: 76.749212 degrees after 526 sweeps
}
