package main

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/examples/internal/nas"
)

const (
	seed    nas.Generator = 314159265
	buckets               = 1 << 10
)

// A sorter holds one rank's part of the keys.
type sorter struct {
	class
	comm *mpi.Comm
	// own holds the keys from index first on.
	own   []int32
	first int
	// shift turns a key into its bucket.
	shift int
	// sent is own in order of bucket.
	sent []int32

	// place leaves here the keys whose values the rank owns, which start at least,
	// and for each of those values and one more, how many keys of all are less.
	received []int32
	least    int32
	less     []int
}

func newSorter(comm *mpi.Comm, c class) *sorter {
	lo, hi := nas.Share(comm, c.keys)
	s := &sorter{class: c, comm: comm, own: make([]int32, hi-lo), sent: make([]int32, hi-lo), first: lo}
	s.shift = bits.TrailingZeros32(uint32(c.values / buckets))
	g := seed.After(4 * lo)
	for i := range s.own {
		s.own[i] = int32(float64(c.values/4) * (g.Next() + g.Next() + g.Next() + g.Next()))
	}
	return s
}

func (s *sorter) holds(index int) bool { return s.first <= index && index < s.first+len(s.own) }

func (s *sorter) set(index int, key int32) {
	if s.holds(index) {
		s.own[index-s.first] = key
	}
}

// accumulate replaces each count by start plus those before it.
func accumulate(counts []int, start int) {
	for i, n := range counts {
		counts[i], start = start, start+n
	}
}

// place works out where the keys belong.
func (s *sorter) place() error {
	mine, all := make([]int, buckets+1), make([]int, buckets+1)
	for _, key := range s.own {
		mine[key>>s.shift]++
	}
	accumulate(mine, 0)
	if err := mpi.Allreduce(s.comm, all, mine, mpi.Sum); err != nil {
		return err
	}

	// Rank r owns the buckets from cut(r) to cut(r+1), which evens out the keys.
	cut := func(r int) int {
		bucket, _ := slices.BinarySearch(all, s.keys*r/s.comm.Size())
		return bucket
	}
	src := mpi.Blocks[int32]{Data: s.sent, Counts: make([]int, s.comm.Size())}
	for r := range src.Counts {
		src.Counts[r] = mine[cut(r+1)] - mine[cut(r)]
	}
	for _, key := range s.own {
		next := &mine[key>>s.shift]
		s.sent[*next] = key
		*next++
	}
	var dst mpi.Blocks[int32]
	if err := mpi.Alltoallv(s.comm, &dst, &src); err != nil {
		return err
	}

	lo, hi := cut(s.comm.Rank()), cut(s.comm.Rank()+1)
	s.received, s.least, s.less = dst.Data, int32(lo<<s.shift), make([]int, (hi-lo)<<s.shift+1)
	for _, key := range s.received {
		s.less[key-s.least]++
	}
	accumulate(s.less, all[lo])
	return nil
}

// checkProbes compares the places of an iteration with the published ones.
func (s *sorter) checkProbes(iteration int) error {
	keys, places := make([]int32, len(s.probes)), make([]int, len(s.probes))
	for i, p := range s.probes {
		if s.holds(p.index) {
			keys[i] = s.own[p.index-s.first]
		}
	}
	if err := mpi.Allreduce(s.comm, keys, keys, mpi.Sum); err != nil {
		return err
	}
	for i, key := range keys {
		if at := int(key - s.least); 0 <= at && at < len(s.less)-1 {
			places[i] = s.less[at]
		}
	}
	if err := mpi.Reduce(s.comm, places, places, mpi.Sum, 0); err != nil || s.comm.Rank() != 0 {
		return err
	}
	for i, p := range s.probes {
		if want := p.place + p.drift*(iteration-p.since); places[i] != want {
			return fmt.Errorf("verification failed: in iteration %d, key %d has place %d, not %d", iteration, p.index, places[i], want)
		}
	}
	return nil
}

// checkOrder moves the keys to their places, and checks that this sorts them all.
func (s *sorter) checkOrder() error {
	start, sorted := s.less[0], make([]int32, len(s.received))
	for _, key := range s.received {
		next := &s.less[key-s.least]
		sorted[*next-start] = key
		*next++
	}
	var greatest, before int32
	if len(sorted) > 0 {
		greatest = sorted[len(sorted)-1]
	}
	if err := mpi.Exscan(s.comm, mpi.One(&before), mpi.One(&greatest), mpi.Max); err != nil {
		return err
	}
	if !slices.IsSorted(sorted) || len(sorted) > 0 && sorted[0] < before {
		return errors.New("verification failed: the keys are out of order")
	}
	total, err := mpi.AllreduceOne(s.comm, len(sorted), mpi.Sum)
	if err == nil && total != s.keys {
		return fmt.Errorf("verification failed: %d keys of %d are left", total, s.keys)
	}
	return err
}
