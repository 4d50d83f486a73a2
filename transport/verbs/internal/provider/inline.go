package provider

// NewWidestQP makes a queue pair that takes as many bytes inline as are of use.
// Adapters do not report their limit, so it has to be tried.
func NewWidestQP(q Queues, depth int) (qp QP, inline int, err error) {
	for _, inline = range []int{216, 96, 48, 0} {
		if qp, err = q.NewQP(0, depth, inline); err == nil {
			break
		}
	}
	return qp, inline, err
}
