package progress

import "runtime"

// CPUs returns how many goroutines this member can keep computing at once: its share
// of its rank's CPUs, and at least one. GOMAXPROCS may be more, so that messages move
// beside computation, or because ranks share CPUs.
func (c *Channel) CPUs() int {
	e, members := c.engine, 0
	for _, rank := range c.group.Members {
		if int(rank) == e.rank {
			members++
		}
	}
	return max(1, min(runtime.GOMAXPROCS(0), e.job.Info().CPUs)/max(1, members))
}
