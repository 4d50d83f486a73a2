package bootstrap

import "time"

// A rank's death shows in several ways, in any order: its connection drops,
// its process is reaped, and peers blame it. The first sign makes it the
// suspect, which reserves the place of first failure for it. The verdict falls
// once its last words and its exit status are both in, or patience runs out.

// fail takes a failure from a rank or from the Launcher.
func (h *hub) fail(from int, f Failure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case from == Launcher, h.suspect != nil && h.suspect.Rank == from:
		h.declare(f)
	case h.members[from].state != joined:
	case h.patience > 0 && f.Rank != from && f.Rank >= 0:
		h.accuse(f)
	default:
		h.convict(f)
	}
}

// drop records that a rank's connection has ended without a Leave.
func (h *hub) drop(rank int, cause string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := &h.members[rank]
	m.state = dropped
	if m.exit != nil {
		h.convict(*m.exit)
	} else {
		h.accuse(Failure{Rank: rank, Code: 1, Cause: cause})
	}
}

// exited records the end of a rank's process, which f describes.
func (h *hub) exited(f Failure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := &h.members[f.Rank]
	if f.Code == 0 && (m.state == joined || m.state == dropped) {
		f.Code = 1
		f.Cause += " without leaving the job"
	}
	if m.state == joined {
		// Its connection may still hold a better cause.
		m.exit = &f
		h.accuse(f)
		return
	}
	if f.Code != 0 {
		h.convict(f)
	}
	if m.state == expected {
		h.depart(f.Rank, missing)
	}
}

// verdict returns the job's failure, or nil, once there is no suspect.
func (h *hub) verdict() *Failure {
	h.mu.Lock()
	pending := h.suspect != nil || h.inquest != nil || h.failure != nil
	h.mu.Unlock()
	if !pending {
		return nil
	}
	<-h.failed
	return h.failure
}

// The remaining methods need mu.

// accuse makes f the failure unless a better account of it comes in time.
func (h *hub) accuse(f Failure) {
	if h.suspect != nil || h.failure != nil {
		return
	}
	h.suspect = &f
	time.AfterFunc(h.patience, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if exit := h.members[f.Rank].exit; exit != nil {
			f = *exit
		}
		h.declare(f)
	})
}

// convict makes f the failure unless another rank came under suspicion first.
func (h *hub) convict(f Failure) {
	if h.suspect == nil || h.suspect.Rank == f.Rank {
		h.declare(f)
	}
}

func (h *hub) declare(f Failure) {
	if h.failure != nil || h.inquest != nil {
		return
	}
	if h.report != nil {
		h.report(f)
	}
	h.publishFailure(f)
}

func (h *hub) publishFailure(f Failure) {
	h.failure = &f
	h.feed = h.feed.append(f.event())
	close(h.failed)
}
