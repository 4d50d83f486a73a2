// Package profile defines what a job's profile holds, in profile.json and as a
// program sees it. See docs/profiling.md.
package profile

import (
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// Version numbers the format. It changes when a field changes its meaning or goes,
// but not when one is added.
const Version = 1

// A Profile describes one job.
type Profile struct {
	Version int `json:"version"`
	// Program is the name of rank 0's executable.
	Program string    `json:"program"`
	Started time.Time `json:"started"`
	// Failure is why the job failed, if it did.
	Failure string `json:"failure,omitempty"`
	// Ranks has every rank of the job, in order.
	Ranks []Rank `json:"ranks"`
}

// A State says how much of a rank's life its figures cover.
type State string

// The states of a rank.
const (
	// Closed figures are complete.
	Closed State = "closed"
	// Interim figures are the last that came from a rank that has not closed.
	Interim State = "interim"
	// Missing ranks have reported nothing.
	Missing State = "missing"
)

// A Rank is what one rank of the job has done.
type Rank struct {
	Rank  int    `json:"rank"`
	Host  string `json:"host"`
	State State  `json:"state"`
	// Elapsed runs from joining to the start of closing. Communicating is the part
	// of it in which a goroutine was in a recorded call or wait, and none in a task or
	// the handler of a remote call.
	Elapsed       time.Duration `json:"elapsed_ns"`
	Communicating time.Duration `json:"communicating_ns"`
	// RunQueue is how long the process's threads have waited for a core, in all.
	RunQueue time.Duration `json:"run_queue_ns"`
	Counters Counters      `json:"counters"`
	// Communicators lists those that the rank has used, by name.
	Communicators []Communicator `json:"communicators,omitempty"`
	// Peers lists the ranks that it has sent to or read from, in order.
	Peers []Peer `json:"peers,omitempty"`
	Ports []Port `json:"ports,omitempty"`
	// Noise lists the processes that took its cores, if gompirun watched for them.
	Noise []Intruder `json:"noise,omitempty"`
}

// Computing returns the time that the rank has spent outside communication.
func (r *Rank) Computing() time.Duration { return r.Elapsed - r.Communicating }

// Counters tell how often a rank's engine has left its fast paths.
type Counters struct {
	// Retries counts the posts that a transport had no room for.
	Retries int64 `json:"retries"`
	// Steals counts the times that a processor took packets from another.
	Steals int64 `json:"steals"`
	// Backlog counts the messages that had to queue before leaving.
	Backlog int64 `json:"backlog"`
	// Unexpected counts the messages that arrived before their receives.
	Unexpected int64 `json:"unexpected"`
	// Sleeps counts the waits that stopped polling and parked.
	Sleeps int64 `json:"sleeps"`
}

// A Communicator is one rank's use of one.
type Communicator struct {
	// Name is unique in the job, or [Others]. Label is the program's own.
	Name  string `json:"name"`
	Label string `json:"label,omitempty"`
	Size  int    `json:"size"`
	// Operations are in order of kind, name and class.
	Operations []Operation `json:"operations"`
}

// Others names the communicators, or the spans, that a rank had no room to keep apart.
const Others = "(others)"

// An Operation sums the calls of one name and size class.
type Operation struct {
	// Kind is empty for communication, and otherwise that of a span, such as "task".
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
	// Class is the least power of two that no call's bytes exceed, or zero.
	Class int64 `json:"class"`
	Calls int64 `json:"calls"`
	Bytes int64 `json:"bytes"`
	// Time includes Waiting, which was spent on the requests of the calls.
	Time    time.Duration `json:"time_ns"`
	Waiting time.Duration `json:"waiting_ns,omitempty"`
}

// A Peer is a rank's traffic with another, or with itself. Bytes are those of
// payloads, collectives' included.
type Peer struct {
	Rank      int    `json:"rank"`
	Transport string `json:"transport"`
	// Messages counts those sent. Sent is their bytes, and those put.
	Messages int64 `json:"messages"`
	Sent     int64 `json:"sent_bytes"`
	// Read is what this rank took from the peer's memory, by gets and in collectives.
	Read int64 `json:"read_bytes"`
	// Retransmits counts the TCP segments that were sent again.
	Retransmits int64 `json:"retransmits,omitempty"`
}

// A Port is an RDMA port that a rank has used.
type Port struct {
	Name string `json:"name"`
	// Counters has the growth of each of the kernel's that has grown since the rank
	// joined. They count the traffic of all of the host's processes.
	Counters map[string]uint64 `json:"counters"`
}

// An Intruder is another process that ran on a rank's core in its place.
type Intruder struct {
	Command string        `json:"command"`
	PID     int           `json:"pid"`
	Time    time.Duration `json:"time_ns"`
}

// Read decodes a profile.json. It refuses other versions.
func Read(r io.Reader) (*Profile, error) {
	var p Profile
	err := json.NewDecoder(r).Decode(&p)
	if p.Version != Version && (err == nil || p.Version != 0) {
		err = fmt.Errorf("its version is %d, and this program reads %d", p.Version, Version)
	}
	if err != nil {
		return nil, fmt.Errorf("gompi: reading a profile: %w", err)
	}
	return &p, nil
}
