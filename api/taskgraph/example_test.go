package taskgraph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/taskgraph"
)

// A cycle follows the Collatz sequence from 27, and a reducing input finds its peak.
// Nobody knows beforehand which tasks there will be.
func Example() {
	err := mpi.Run(3, func(world *mpi.Comm) error {
		g := taskgraph.New(world)
		terms := taskgraph.NewEdge[int, int](g, "terms")
		seen := taskgraph.NewEdge[string, int](g, "seen")

		step := taskgraph.NewTemplate[int](g, "step")
		term := taskgraph.Read(step, terms)
		next, report := taskgraph.Emit(step, terms), taskgraph.Emit(step, seen)
		step.Body = func(t *taskgraph.Task, i int) error {
			n := term.Get(t)
			taskgraph.Send(t, n, report.To("peak"))
			switch {
			case n == 1:
				taskgraph.Expect(t, i+1, report.To("peak"))
			case n%2 == 0:
				taskgraph.Send(t, n/2, next.To(i+1))
			default:
				taskgraph.Send(t, 3*n+1, next.To(i+1))
			}
			return nil
		}

		show := taskgraph.NewTemplate[string](g, "show")
		peak := taskgraph.Reduce(show, seen, func(a, b int) int { return max(a, b) }, nil)
		show.Body = func(t *taskgraph.Task, name string) error {
			fmt.Println(name, peak.Get(t))
			return nil
		}

		return g.Run(context.Background(), func(t *taskgraph.Task) error {
			if world.Rank() == 0 {
				taskgraph.Send(t, 27, terms.To(0))
			}
			return nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: peak 9232
}
