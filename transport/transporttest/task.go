package transporttest

import "time"

// A task does what it can without waiting, and reports whether it is complete.
type task func() bool

// all is complete once each of tasks has been.
func all(tasks ...task) task {
	return func() bool {
		complete := true
		for i, t := range tasks {
			if t != nil && t() {
				tasks[i] = nil
			}
			complete = complete && tasks[i] == nil
		}
		return complete
	}
}

// elapsed is complete after d.
func elapsed(d time.Duration) task {
	start := time.Now()
	return func() bool { return time.Since(start) >= d }
}

// after holds t back until the others have had time to fall asleep.
func after(t task) task {
	waited := false
	return func() bool {
		if !waited {
			time.Sleep(settle)
			waited = true
		}
		return t()
	}
}

// sequence does n tasks one after another, making each when its turn comes.
func sequence(n int, next func(i int) task) task {
	var current task
	i := 0
	return func() bool {
		for ; i < n; i++ {
			if current == nil {
				current = next(i)
			}
			if !current() {
				return false
			}
			current = nil
		}
		return true
	}
}

// then does t, and then next.
func (t task) then(next task) task {
	return sequence(2, func(i int) task { return []task{t, next}[i] })
}

// do is a task that calls f.
func do(f func()) task { return func() bool { f(); return true } }
