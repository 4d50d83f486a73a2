package taskgraph

// record performs a task as a span that has its template's name. That belongs to the
// graph's communicator, so a profile sums it over all runs.
func (r *run) record(t *Task) error {
	defer r.plan.comm.StartWork("task", t.job.title()).End()
	return t.job.perform(t)
}

func (seedJob) title() string            { return "seed" }
func (task *instance[K]) title() string  { return task.template.fullName() }
func (task *simple[K, V]) title() string { return task.input.template.fullName() }
