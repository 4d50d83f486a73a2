package bootstrap

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// How a failed job's processes end, under any launcher.
const (
	// Grace is how long they get to exit by themselves.
	Grace = time.Second
	// TermGrace is the time from SIGTERM to SIGKILL.
	TermGrace = 500 * time.Millisecond
)

const lostLauncher = "lost the connection to the launcher"

// A foreignJob is the Job of a rank that another launcher started. Such launchers
// leave ranks running after one has failed, so each rank sees to its own end.
type foreignJob struct {
	*client
	guide  guide
	server *Server // On a leader.
	relay  *Relay  // On a leader other than rank 0.
	tie    *tie    // On all but rank 0.

	leaving chan struct{}
	watched chan struct{} // Closed when watch has returned.
	leave   sync.Once
}

func (j *foreignJob) start() {
	j.leaving, j.watched = make(chan struct{}), make(chan struct{})
	go j.watch()
}

// watch ends the process if the job fails and the rank does not leave in time.
func (j *foreignJob) watch() {
	defer close(j.watched)
	for lost := j.guide.lost(); !closed(j.failed); {
		select {
		case <-lost:
			j.Fail(Failure{Rank: j.info.Rank, Code: 1, Cause: lostLauncher})
			lost = nil
		case <-j.failed:
		case <-j.leaving:
			return
		}
	}
	select {
	case <-j.leaving:
	case <-time.After(Grace):
		time.AfterFunc(TermGrace, func() { raise(syscall.SIGKILL) })
		abort(j.guide, j.failure)
		raise(syscall.SIGTERM)
	}
}

// abort asks the launcher to end the job. It says why first, because the launcher
// may not leave the program the time to.
func abort(g guide, f *Failure) {
	fmt.Fprintln(os.Stderr, "gompi: ending the job:", f)
	g.abort(f.Status())
}

// raise ends the process. The first process of a container is immune to its own
// SIGKILL, and so exits as if it were not.
func raise(sig syscall.Signal) {
	_ = syscall.Kill(os.Getpid(), sig) // A process may signal itself.
	if sig == syscall.SIGKILL {
		os.Exit(128 + int(sig))
	}
}

func (j *foreignJob) Leave() error {
	j.leave.Do(func() {
		close(j.leaving)
		<-j.watched
		_ = j.client.Leave() // See below.
		stranded := j.outstay()
		j.release()
		if stranded != nil && j.guide.lost() != nil {
			abort(j.guide, stranded)
		} else {
			j.guide.finish()
		}
	})
	return j.lost
}

// outstay keeps a leader until its members have left, since they need its server. It
// returns the job's failure if ranks may remain that only the launcher can end.
func (j *foreignJob) outstay() *Failure {
	if j.server == nil {
		if j.lost == nil || j.guide.lost() == nil {
			return nil
		}
		time.Sleep(Grace) // Its leader is gone, and the others get their time too.
		return j.failure
	}
	vacated := j.server.vacated()
	select {
	case <-vacated:
	case <-j.server.Failed():
	case <-j.guide.lost():
		j.server.Fail(Failure{Rank: j.info.Rank, Code: 1, Cause: lostLauncher})
	}
	select {
	case <-vacated:
		if len(j.server.hub.ranksIn(expected)) == 0 {
			return nil
		}
	case <-time.After(Grace):
	}
	return j.server.Verdict()
}

func (j *foreignJob) release() {
	if j.relay != nil {
		// To hang up first, on unread notices, could destroy its last words.
		j.relay.Finish()
		<-j.relay.ended
	} else if j.server != nil {
		j.server.Close()
	}
	if j.tie != nil {
		j.tie.Close()
	}
}
