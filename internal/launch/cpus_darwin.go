package launch

// Darwin cannot pin processes.
func affinity() []int          { return nil }
func pin([]int) (unpin func()) { return func() {} }
