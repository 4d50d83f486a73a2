// Package bootstrap ties a rank to its job. The tie is a control channel,
// apart from all transports, on which ranks exchange addresses, send each
// other notices and learn that the job has failed.
//
// A rank sees a [Job], whatever started it. The rules of a job are written
// once, in the hub. Where the hub lives depends on the launcher:
//
//	none       in the process, whose ranks call it directly
//	gompirun   in gompirun, behind a [Server]; other hosts have a [Relay]
//	any other  in rank 0, which the launcher's means only help the rest to find;
//	           in a large job, every 64th rank has a relay
package bootstrap

import (
	"errors"
	"fmt"
)

// A Job is one rank's membership. Its methods are safe from any goroutine.
type Job interface {
	Info() Info
	// Exchange gives a card to all ranks and returns theirs, in rank order
	// and read-only. It may be called repeatedly. It returns a [*Failure] if
	// the job fails, which it does if a rank is gone without its card.
	Exchange(card []byte) ([][]byte, error)
	// Broadcast sends a notice to every other rank, including those that have
	// yet to join. Notices arrive in order. It never waits for a rank.
	Broadcast(notice []byte) error
	// Report sends data to whoever collects the topic, even once the job has failed.
	Report(t Topic, data []byte) error
	// Collect has c take all ranks' reports of a topic from now on, if this is rank 0
	// of a job without gompirun. It reports whether that is so.
	Collect(t Topic, c Collector) bool
	// Fail ends the job. The first failure reaches every rank that has not
	// left, the caller included, as an event. Under a launcher, a failure that
	// blames another rank gives way to that rank's exit status, if one follows
	// at once.
	Fail(f Failure)
	// Events is buffered without bound. Leave closes it and drops the notices
	// that were not read, but not a failure that has arrived.
	Events() <-chan Event
	// Leave departs cleanly, once the job has taken all earlier broadcasts
	// and failures. A rank that serves other processes stays until
	// they have left too. Later calls do nothing more.
	Leave() error
}

// Info describes a rank and its place.
type Info struct {
	Rank, Size int
	Secret     []byte
	// Hosts counts the job's hosts, which are network name spaces. With one,
	// loopback reaches every rank, and nothing may listen on an outside address.
	Hosts     int
	HostRanks int  // Ranks on this host.
	HostCPUs  int  // CPUs that those ranks share between them.
	CPUs      int  // CPUs that this rank counts as its own: at least one.
	Launched  bool // gompirun started this process, and reports failures.
	InProcess bool // All ranks are goroutines of this process.
}

// An Event is the job's failure if Failure is set, and otherwise a notice.
// Ranks may share what it points to, so that is read-only.
type Event struct {
	From    int // The sender of a notice, or the rank at fault.
	Notice  []byte
	Failure *Failure
}

// Launcher stands for the rank in a failure that is no rank's fault.
const Launcher = -1

// A Failure is the reason why a job ended early.
type Failure struct {
	Rank  int // The rank at fault, or Launcher.
	Code  int // The exit status wanted.
	Cause string
}

func (f *Failure) Error() string {
	if f.Rank < 0 {
		return f.Cause
	}
	return fmt.Sprintf("rank %d: %s", f.Rank, f.Cause)
}

// Status returns Code if it is an exit status that means failure, and else 1.
func (f *Failure) Status() int {
	if f.Code < 1 || f.Code > 255 {
		return 1
	}
	return f.Code
}

func (f *Failure) event() Event { return Event{From: f.Rank, Failure: f} }

// ErrLeft is the error of calls made after [Job.Leave].
var ErrLeft = errors.New("the rank has left its job")

// MaxPayload is the largest card or notice.
const MaxPayload = 1 << 20

func checkPayload(p []byte) error {
	if len(p) > MaxPayload {
		return fmt.Errorf("a control message of %d bytes exceeds the limit of %d", len(p), MaxPayload)
	}
	return nil
}
