package progress

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/meter"
	"github.com/gompi/gompi/internal/noise"
	"github.com/gompi/gompi/internal/proc"
	"github.com/gompi/gompi/internal/report"
	"github.com/gompi/gompi/profile"
)

// Rank 0's settings decide whether a job is recorded, and its card tells the others.
// Each rank then reports its figures on the control channel: at the start, now and
// then, when the job fails and when it closes. A rank that is killed has thus left
// something behind.

// A recording is a rank's part in that.
type recording struct {
	// update has what never changes.
	update meter.Update
	ports  map[string]map[string]uint64
	// runQueue is the process's delay at the start.
	runQueue time.Duration
	// collector is nil unless this rank writes the files.
	collector *report.Collector
	// quit asks the reporter to end, and it closes ended.
	quit, ended chan struct{}
}

// recordingPlan returns what the rank's card says: zero to record nothing, and
// otherwise one more than the events that each rank may trace.
func (e *Engine) recordingPlan() uint32 {
	switch s := &e.settings; {
	case s.Trace != "":
		return 1 + uint32(max(s.TraceEvents/e.job.Info().Size, 1))
	case s.Profile != "":
		return 1
	}
	return 0
}

// prepareRecording must come before rank 0's card lets other ranks report.
func (e *Engine) prepareRecording() (err error) {
	if e.rank != 0 || e.recordingPlan() == 0 {
		return nil
	}
	rec, info := &e.recording, e.job.Info()
	files := meter.Files{Profile: e.settings.Profile, Trace: e.settings.Trace}
	if info.Launched {
		rec.update.Files = files
		return nil
	}
	if rec.collector, err = report.Open(info.Size, files); err != nil {
		return err
	}
	e.job.Collect(bootstrap.TopicProfile, func(rank int, data []byte) {
		if rec.collector.Take(rank, data); rec.collector.Complete() {
			rec.publish()
		}
	})
	return nil
}

// publish writes the files, once.
func (rec *recording) publish() {
	summary, err := rec.collector.Finish("")
	if err != nil {
		summary += err.Error() + "\n"
	}
	for line := range strings.Lines(summary) {
		fmt.Fprint(os.Stderr, "gompi: ", line)
	}
}

// openMeter must come between the cards and the first link.
func (e *Engine) openMeter() {
	if plan := e.networks[0].card(0).recording; plan != 0 {
		e.meter = meter.New(e.Size(), int(plan-1))
	}
}

func (e *Engine) startRecording() {
	if e.meter == nil {
		return
	}
	rec := &e.recording
	u := &rec.update
	u.Host, u.Epoch = e.Host(e.rank), meter.Epoch()
	u.Rank.Host, _ = os.Hostname() // It may go without.
	if len(os.Args) > 0 {
		u.Program = filepath.Base(os.Args[0])
	}
	if tracing := e.networks[0].card(0).recording > 1; tracing {
		u.Skew = e.compareClocks(u.Epoch)
	}
	rec.ports, rec.runQueue = e.readPorts(), runQueueDelay()
	rec.quit, rec.ended = make(chan struct{}), make(chan struct{})
	e.meter.Start()
	e.report(profile.Interim)
	go e.keepReporting()
}

// keepReporting rests longer in larger jobs, and after reports that take long.
func (e *Engine) keepReporting() {
	const shortestRest, restPerRank, restFactor = time.Second, 10 * time.Millisecond, 100
	defer close(e.recording.ended)
	rest, stopped := max(shortestRest, time.Duration(e.Size())*restPerRank), e.stopped
	for took := time.Duration(0); ; {
		select {
		case <-e.recording.quit:
			return
		case <-stopped:
			stopped = nil
		case <-time.After(max(rest, restFactor*took)):
		}
		start := proc.Now()
		e.report(profile.Interim)
		took = proc.Now() - start
	}
}

func (e *Engine) report(state profile.State) {
	figures := e.recording.update
	figures.Rank = e.Profile()
	e.mu.RLock()
	if e.failure != nil {
		figures.Failure = e.failure.Error()
	}
	e.mu.RUnlock()
	for more := true; more; {
		u := figures
		if more = e.meter.Drain(&u); !more {
			u.Rank.State = state
		}
		if data, err := u.Encode(); err == nil {
			_ = e.job.Report(bootstrap.TopicProfile, data) // The profile shows a rank whose last is lost.
		}
	}
}

// leaveJob stops the devices and leaves, with a last report in between.
func (e *Engine) leaveJob(why *cause) (stopping, leaving error) {
	rec := &e.recording
	if e.meter == nil {
		return e.stop(why), e.job.Leave()
	}
	close(rec.quit)
	<-rec.ended
	stopping = e.stop(why)
	e.report(profile.Closed)
	// Rank 0 of processes has outstayed the others. Of goroutines, the last publishes.
	if leaving = e.job.Leave(); rec.collector != nil && !e.job.Info().InProcess {
		rec.publish()
	}
	return stopping, leaving
}

// Profile returns what the rank has done so far. Unless the job is being profiled or
// traced, only its number and its counters are filled in.
func (e *Engine) Profile() profile.Rank {
	r := profile.Rank{Rank: e.rank, State: profile.Interim, Counters: e.Counters()}
	if e.meter == nil {
		return r
	}
	rec := &e.recording
	r.Host, r.Ports = rec.update.Rank.Host, portGrowth(rec.ports, e.readPorts())
	r.RunQueue, r.Noise = max(runQueueDelay()-rec.runQueue, 0), e.intruders()
	e.meter.Describe(&r)
	retransmits := e.retransmits()
	for i := range r.Peers {
		p := &r.Peers[i]
		if p.Transport, p.Retransmits = e.Transport(p.Rank), retransmits[p.Rank]; p.Rank == e.rank {
			p.Transport = "self"
		}
	}
	return r
}

func runQueueDelay() time.Duration {
	delay, _ := noise.Delay() // Where the system does not tell, it is zero.
	return delay
}
