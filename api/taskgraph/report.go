package taskgraph

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/mpi/value"
)

// A report is what a rank tells the others, before a run and after it.
type report struct {
	Digest      uint64
	Failed      bool
	Task, Cause string
	Incomplete  IncompleteError
}

// exchange returns the failure that ends the run: this rank's own, or else that of the
// lowest rank. It also returns all ranks' reports, if any has news or their digests differ.
func exchange(c *mpi.Comm, mine report, own error) (all []report, failure, err error) {
	news := uint64(mine.Incomplete.Count)
	if own != nil {
		e, ok := errors.AsType[*Error](own)
		if !ok {
			e = &Error{Rank: c.Rank(), Err: own}
		}
		mine.Failed, mine.Task, mine.Cause, failure, news = true, printable(e.Task), printable(e.Err.Error()), e, 1
	}
	most := []uint64{news, mine.Digest, ^mine.Digest} // The largest complement is the least digest's.
	if err := mpi.Allreduce(c, most, most, mpi.Max); err != nil || most[0] == 0 && most[1] == ^most[2] {
		return nil, failure, err
	}
	if err := value.SetCodec(c, value.CBOR{}); err != nil { // The user's may not suit reports.
		return nil, failure, err
	}
	all, err = value.Allgather(c, mine)
	for rank, theirs := range all {
		if theirs.Failed && failure == nil {
			failure = &Error{Rank: rank, Task: theirs.Task, Err: errors.New(theirs.Cause)}
		}
	}
	return all, failure, err
}

func printable(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

// agree returns once all ranks are ready for messages, and have the same sound graph.
func (r *run) agree(ctx context.Context) error {
	// A collective that one rank gives up may succeed on another, which must not then
	// start. So ctx ends only this one, and the next tells all the same.
	if err := r.comm.WithContext(ctx).Barrier(); err != nil {
		return err
	}
	digest, mistake := r.plan.prepare(len(r.crew.workers))
	all, failure, err := exchange(r.comm, report{Digest: digest}, mistake)
	if failure != nil || err != nil {
		return cmp.Or(failure, err)
	}
	for rank, theirs := range all {
		if theirs.Digest != all[0].Digest {
			return &Error{Rank: rank, Err: badArgument("its graph differs from that of rank 0 in templates, inputs, edges or types")}
		}
	}
	return nil
}

// conclude returns what went wrong in a run that has gone quiet, on any rank.
func (r *run) conclude() (failure, err error) {
	var mine report
	if own := r.failure.Load(); own != nil {
		failure = *own
	}
	for _, t := range r.plan.templates {
		t.listWaiting(r.rank, &mine.Incomplete)
	}
	all, failure, err := exchange(r.comm, mine, failure)
	var left IncompleteError
	for _, theirs := range all {
		tasks := theirs.Incomplete.Tasks
		left.Count += theirs.Incomplete.Count
		left.Tasks = append(left.Tasks, tasks[:min(len(tasks), mostListed-len(left.Tasks))]...)
	}
	if failure == nil && left.Count > 0 {
		failure = &left
	}
	return failure, err
}
