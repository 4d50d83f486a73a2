package launch

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// reap collects the children that have ended, telling ended if that is not nil,
// and reports whether any remain.
func reap(ended func(pid int, ws syscall.WaitStatus)) bool {
	for {
		var ws syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &ws, syscall.WNOHANG, nil)
		switch {
		case err == syscall.EINTR:
		case err != nil || pid == 0:
			return err == nil
		case ended != nil:
			ended(pid, ws)
		}
	}
}

// descendants lists the processes below this one, but for those in spare and
// below them.
func descendants(spare []int) []int {
	children := processTree()
	found := []int{syscall.Getpid()}
	for i := 0; i < len(found); i++ {
		for _, pid := range children[found[i]] {
			if !slices.Contains(spare, pid) {
				found = append(found, pid)
			}
		}
		delete(children, found[i]) // A list that is no snapshot may have cycles.
	}
	return found[1:]
}

func signalAll(pids []int, signals ...syscall.Signal) {
	for _, pid := range pids {
		for _, sig := range signals {
			_ = syscall.Kill(pid, sig) // It may have ended meanwhile.
		}
	}
}

// killAll kills and reaps until list is empty, since processes may fork
// meanwhile. It gives up on those that cannot die or that it may not kill.
func killAll(ended func(int, syscall.WaitStatus), list func() []int) {
	const pause, limit = 2 * time.Millisecond, 2 * time.Second
	for start := time.Now(); time.Since(start) < limit; time.Sleep(pause) {
		reap(ended)
		pids := list()
		if len(pids) == 0 {
			return
		}
		signalAll(pids, syscall.SIGKILL)
	}
}

// describe turns a wait status into an exit status and a phrase.
func describe(ws syscall.WaitStatus) (status int, cause string) {
	if ws.Signaled() {
		return statusSignalBase + int(ws.Signal()), "killed by " + signalName(ws.Signal())
	}
	return ws.ExitStatus(), fmt.Sprintf("exited with status %d", ws.ExitStatus())
}

func signalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(sig))
}
