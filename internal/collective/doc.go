// Package collective holds the algorithms of collective operations. They work on
// bytes, over one tag of a channel, and trust their arguments.
//
// # Shape
//
// A [Team] falls into nodes: equal runs of consecutive ranks, each on one host. A
// lane holds the ranks that have the same place in their nodes. Nodes and lanes
// are teams too, so an algorithm for several hosts is composed of those for one
// host and those for one rank per host.
//
// # Agreement
//
// Ranks that disagree on a length may choose different algorithms, and must still
// not hang. So each operation has an opening: a pattern of messages that depends on
// the team and the root alone. A short operation is nothing but its opening. A long
// one first plays the opening with its length in place of the data; see
// [Team.agree]. Every receive checks its message's size and signature, and a rank
// that finds a mismatch stops. Its caller must then revoke the channel.
//
// # Grouping
//
// All reductions but scans group their operands by one tree, whatever the
// algorithm: the nodes are halved until one is left, and then its ranks; see
// [Team.halves].
package collective
