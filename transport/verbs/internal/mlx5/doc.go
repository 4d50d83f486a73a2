// Package mlx5 drives ConnectX-4 and later adapters without libibverbs. It has
// run against a model of the adapter, and never on hardware.
//
// The kernel only creates and connects queues. They are rings in this process's
// memory, which the adapter reads and writes by itself. Beside each ring lies a
// doorbell record that says how far this side has come, and a store to the
// adapter's doorbell page makes it look. Every field is big-endian.
//
// Each adapter that is opened has a doorbell page of its own, and its caller
// serialises posts, so nothing here takes a lock on the way of a message.
//
// Ordering, which is that of rdma-core's util/udma_barrier.h:
//   - An entry is complete in memory before the record that covers it.
//   - A record is in memory before the doorbell that announces it.
//   - A doorbell has left the processor's write-combining buffers before Ring or
//     Arm returns, and so before any processor can store the next.
//   - A completion's fields are read after its owner bit, and before the record
//     that returns its slot.
//
// Compressed completions, payloads inside completions, signatures and enhanced
// send formats stay off.
package mlx5
