// Package progress is gompi's engine: it turns back ends that move bytes into
// matched, flow-controlled messages that complete on their own.
//
// An [Engine] is one rank. It owns replicated devices, each a back-end endpoint
// under one lock. A [Channel] is a group of ranks with a matching scope of its
// own, whose traffic takes one device on each rank, and so keeps its order.
//
// A message travels in one of three ways; see [Thresholds]. Inline and eager
// messages leave at once and need credit, which bounds what a receiver has to
// keep. All others are offered, and move when a receive claims them.
//
// Runtimes post on a channel: matched messages, active messages, and operations on
// registered [Memory]. A post answers with an [Outcome], takes [PostOptions], and
// reports to a [Completion].
//
// Anyone may progress any device. A waiter polls under a try-lock, then yields,
// then parks. One background goroutine per device serves it meanwhile, asleep
// in Go's netpoller.
//
// A control channel, apart from the devices, carries failures, revocations and
// departures, also between ranks that never connected.
//
// Every function and method is safe from any goroutine.
//
// A few names serve only package mpi's profiling, and may change with it:
// [Engine.Meter], [Request.Charge] and [Moved].
package progress
