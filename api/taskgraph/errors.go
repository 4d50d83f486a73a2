package taskgraph

import (
	"errors"
	"fmt"
	"strings"
)

// An Error reports why a run failed.
type Error struct {
	// Rank is where it happened.
	Rank int
	// Task names the task by its template and key. It is empty if none is to blame.
	Task string
	// Err is the cause itself on that rank, and has its text on the others.
	Err error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	if e.Task == "" {
		return fmt.Sprintf("taskgraph: rank %d: %v", e.Rank, e.Err)
	}
	return fmt.Sprintf("taskgraph: rank %d: task %s: %v", e.Rank, e.Task, e.Err)
}

// errElsewhere ends the context of a run, before the cause is known.
var errElsewhere = errors.New("taskgraph: the run has failed on another rank")

// mostListed is how many tasks an IncompleteError names.
const mostListed = 16

// An IncompleteError reports tasks that had some of their inputs when nothing was
// left to send them the others.
type IncompleteError struct {
	// Count is their number on all ranks, and Tasks holds up to 16 of them.
	Count int
	Tasks []WaitingTask
}

// A WaitingTask is a task that lacks inputs.
type WaitingTask struct {
	Rank int
	// Task names it by its template and key, and Missing the inputs by their edges.
	Task    string
	Missing []string
}

func (e *IncompleteError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "taskgraph: tasks left with missing inputs: %d", e.Count)
	for _, t := range e.Tasks {
		fmt.Fprintf(&b, "\n\trank %d: task %s lacks %s", t.Rank, t.Task, strings.Join(t.Missing, ", "))
	}
	if e.Count > len(e.Tasks) {
		fmt.Fprintf(&b, "\n\tand %d more", e.Count-len(e.Tasks))
	}
	return b.String()
}
