// Package taskgraph runs graphs of tasks across the ranks of a job, in the manner of
// TTG's template task graphs.
//
// Every rank builds the same small graph of templates and edges. A [Template] stands
// for one task per key, and an [Edge] carries values to the inputs of such tasks. A
// task runs, on the rank that its key maps to, once each of its inputs has a value. It
// then sends values to whichever keys it likes, so the graph of tasks unfolds as it
// runs, may depend on data, and is never held whole by anyone. Templates may form
// cycles.
//
// Keys and values are typed, so a wrong connection does not compile. A component is a
// function that takes the edges into and out of it. Components joined by edges
// overlap, with no barrier between them.
//
// A value with pointers is copied only where two tasks would otherwise get in each
// other's way. Senders say what they still need by [Send], [Share] or [Move], and
// inputs by [Read], [Take] or [Reduce].
package taskgraph
