package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gompi/gompi/profile"
)

// A digest is a profile reduced to what the summary and the report show. Its size
// follows the job's ranks, and not their square.
type digest struct {
	Program, Failure string
	Started          time.Time
	Hosts            int
	// Elapsed is the longest rank's. Share is the part of all ranks' time that went
	// on communication.
	Elapsed time.Duration
	Share   float64
	// Slow is the rank that held up the others, or -1.
	Slow     int
	Findings []string
	Ranks    []rankRow
	// Costs has the mostCosts costliest of Operations, costliest first.
	Costs      []*cost
	Operations int
	Traffic    heatMap
	Transports []*transportRow
	Ports      []portRow
}

type rankRow struct {
	profile.Rank
	Sent, Received, Retransmits int64
}

// A cost sums one operation of one communicator over the ranks.
type cost struct {
	Comm, Label, Kind, Name string
	Size                    int
	sum
	// Worst is the rank that spent the most on it, which is Most.
	Worst   int
	Most    time.Duration
	Classes map[int64]*sum
}

type sum struct {
	Calls, Bytes  int64
	Time, Waiting time.Duration
}

func (s *sum) add(op profile.Operation) {
	s.Calls, s.Bytes, s.Time, s.Waiting = s.Calls+op.Calls, s.Bytes+op.Bytes, s.Time+op.Time, s.Waiting+op.Waiting
}

// A heatMap has the bytes that went from each block of Block ranks to each, by rows.
type heatMap struct {
	Side, Block int
	Bytes       []int64
}

type transportRow struct {
	Name                         string
	Messages, Bytes, Retransmits int64
}

type portRow struct {
	Host string
	profile.Port
}

const (
	mostCosts = 500
	mostSide  = 256
)

func digestOf(p *profile.Profile) *digest {
	d := &digest{Program: cmp.Or(p.Program, "a job"), Failure: p.Failure, Started: p.Started, Ranks: make([]rankRow, len(p.Ranks))}
	hosts := map[string]bool{}
	var all, communicating float64
	for i, r := range p.Ranks {
		if r.State != profile.Missing {
			hosts[r.Host] = true
		}
		for _, port := range r.Ports { // A host's ranks all see the same counters.
			if !slices.ContainsFunc(d.Ports, func(row portRow) bool { return row.Host == r.Host && row.Name == port.Name }) {
				d.Ports = append(d.Ports, portRow{r.Host, port})
			}
		}
		d.Elapsed, all, communicating = max(d.Elapsed, r.Elapsed), all+float64(r.Elapsed), communicating+float64(r.Communicating)
		r.Communicators, r.Peers, r.Ports = nil, nil, nil
		d.Ranks[i].Rank = r
	}
	d.Hosts, d.Share = len(hosts), communicating/max(all, 1)
	d.addCosts(p.Ranks)
	d.addTraffic(p.Ranks)
	d.find(p)
	return d
}

func (d *digest) addCosts(ranks []profile.Rank) {
	type key struct{ comm, kind, name string }
	costs, labels := map[key]*cost{}, map[string]string{}
	for _, r := range ranks {
		own := map[*cost]time.Duration{}
		for _, comm := range r.Communicators {
			labels[comm.Name] = cmp.Or(labels[comm.Name], comm.Label)
			for _, op := range comm.Operations {
				k := key{comm.Name, op.Kind, op.Name}
				c := costs[k]
				if c == nil {
					c = &cost{Comm: comm.Name, Size: comm.Size, Kind: op.Kind, Name: op.Name, Worst: r.Rank, Classes: map[int64]*sum{}}
					costs[k] = c
				}
				c.Classes[op.Class] = cmp.Or(c.Classes[op.Class], new(sum))
				c.Classes[op.Class].add(op)
				c.add(op)
				if own[c] += op.Time; own[c] > c.Most {
					c.Worst, c.Most = r.Rank, own[c]
				}
			}
		}
	}
	d.Costs = slices.SortedFunc(maps.Values(costs), func(a, b *cost) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	d.Operations, d.Costs = len(d.Costs), d.Costs[:min(len(d.Costs), mostCosts)]
	for _, c := range d.Costs {
		c.Label = labels[c.Comm]
	}
}

func (d *digest) addTraffic(ranks []profile.Rank) {
	m := &d.Traffic
	m.Block = (len(ranks) + mostSide - 1) / mostSide
	m.Side = (len(ranks) + m.Block - 1) / m.Block
	m.Bytes = make([]int64, m.Side*m.Side)
	flow := func(from, to int, bytes int64) {
		m.Bytes[from/m.Block*m.Side+to/m.Block] += bytes
		d.Ranks[from].Sent += bytes
		d.Ranks[to].Received += bytes
	}
	transports := map[string]*transportRow{}
	for _, r := range ranks {
		for _, p := range r.Peers {
			flow(r.Rank, p.Rank, p.Sent)
			flow(p.Rank, r.Rank, p.Read)
			d.Ranks[r.Rank].Retransmits += p.Retransmits
			t := transports[p.Transport]
			if t == nil {
				t = &transportRow{Name: p.Transport}
				transports[p.Transport], d.Transports = t, append(d.Transports, t)
			}
			t.Messages, t.Bytes, t.Retransmits = t.Messages+p.Messages, t.Bytes+p.Sent+p.Read, t.Retransmits+p.Retransmits
		}
	}
}
