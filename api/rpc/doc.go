// Package rpc calls typed functions on the ranks of a communicator.
//
// Each rank makes a [Node], registers functions on it, and starts it. Any goroutine
// can then call a function on any rank, its own included: and wait ([Func.Call]),
// wait later ([Func.Go]), or want no result ([Func.Send]). [Node.Quiesce] waits until
// no call is left anywhere.
//
// # Handlers
//
// Calls run concurrently and in no particular order, never on a goroutine of the
// user's. A handler may block, and may make calls, to which it passes its context.
// Its error or panic goes back to the caller, as an [Error].
//
// # Arguments and results
//
// These travel as they lie in memory: values with no pointers, strings, slices of
// elements with no pointers, and structs of all these. Slices of 16 KiB or more move
// straight from the sender's memory to new memory of the receiver's. Other types take
// the codec of the communicator; see [value.SetCodec].
//
// Whoever receives a value owns it. A handler gives its result away: nobody may
// change its slices afterwards.
//
// # Floods
//
// Send and Go wait while too many of this rank's calls to their target have not
// ended. Calls made by handlers cannot deadlock on that limit.
package rpc
