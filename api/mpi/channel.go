package mpi

import "github.com/gompi/gompi/progress"

// Channel returns the engine's channel under c, for active messages, remote memory
// access and the rest of package progress. It numbers ranks as c does, obeys c's
// context, and matches c's messages. A library takes that of its own [Comm.Dup].
// It returns nil if c is nil.
func (c *Comm) Channel() *progress.Channel {
	if !c.exists() {
		return nil
	}
	return &c.direct
}
