package main

import (
	"fmt"
	"slices"
	"strings"
)

// A row is one comparison.
type row struct {
	name string
	// command holds the arguments of the peers script: the transport, the
	// number of ranks, the case and its options.
	command  []string
	env      []string // Settings for gompi, and for its baseline.
	target   target
	standard bool // It runs when no row is named.
	// rival, if set, is the command of the other side. If own is set too, that side
	// is not a peer, but the Go twin again.
	rival []string
	own   bool
}

// A target holds the ratios that a row must and should reach. Zero means none.
type target struct{ must, aimNear, aimFar float64 }

func goal(must, aim float64) target { return target{must, aim, aim} }

func (r row) benchmark() string { return r.command[2] }

// againstPeers returns r with the peers running another command.
func (r row) againstPeers(command string) row {
	r.rival = strings.Fields(command)
	return r
}

// againstOwn returns r with another command of the Go twin in the peers' place.
func (r row) againstOwn(command string) row {
	r.own = true
	return r.againstPeers(command)
}

// peerCommand is the rival's command, or else the row's without the options that
// only the Go twin has.
func (r row) peerCommand() []string {
	if r.rival != nil {
		return r.rival
	}
	return slices.DeleteFunc(slices.Clone(r.command), func(arg string) bool {
		key, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"alloc", "cpuprofile", "context", "done"}, key)
	})
}

func newRow(name, command string, t target, env ...string) row {
	return row{name: name, command: strings.Fields(command), env: env, target: t}
}

func allRows() []row {
	rows := standardRows()
	for i := range rows {
		rows[i].standard = true
	}
	return slices.Concat(rows, goroutineRows(), otherRows(), oddRows(), collectiveRows("shm"), collectiveRows("tcp"))
}

func standardRows() []row {
	return []row{
		newRow("shm/latency", "shm 2 latency", goal(1.15, 1.5)),
		newRow("shm/latency-1k", "shm 2 latency size=1024", goal(1, 1.5)),
		newRow("shm/latency-8k", "shm 2 latency size=8192", goal(1, 1.5)),
		newRow("shm/latency-64k", "shm 2 latency size=65536", goal(1, 1.5)),
		newRow("shm/latency-256k", "shm 2 latency size=262144", goal(1, 1.5)),
		newRow("shm/latency-1m", "shm 2 latency size=1048576", goal(1, 1.5)),
		newRow("shm/rate", "shm 2 rate", goal(1.3, 2)),
		newRow("shm/bandwidth", "shm 2 bandwidth size=1048576", target{must: 1.1, aimNear: 1.2, aimFar: 1.7}),
		newRow("shm/bandwidth-alloc", "shm 2 bandwidth size=1048576 alloc=1", goal(1.1, 3)),
		newRow("shm/bandwidth-twocopy", "shm 2 bandwidth size=1048576", target{}, "GOMPI_SHM_SINGLE_COPY=false"),
		newRow("shm/bandwidth-touch", "shm 2 bandwidth size=1048576 touch=1", goal(1.1, 1.5)),
		newRow("shm/mtrate", "shm 2 mtrate threads=8", goal(5, 10)),
		newRow("shm/mtlatency", "shm 2 mtlatency threads=64", goal(4, 8)),
		newRow("shm/match", "shm 2 match n=10000", goal(1.3, 2)),
		newRow("shm/match-unexpected", "shm 2 match n=10000 unexpected=1", goal(1.3, 2)),
		newRow("shm/burst", "shm 2 burst", target{must: 1}),
		newRow("tcp/latency", "tcp 2 latency", goal(1, 1.2)),
		newRow("tcp/rate", "tcp 2 rate", goal(10, 25)),
		newRow("tcp/bandwidth", "tcp 2 bandwidth size=1048576", goal(0.95, 1.3)),
		newRow("tcp/burst", "tcp 2 burst", target{must: 1}),
		newRow("shm/startup", "shm 16 startup", goal(3, 6)),
	}
}

func otherRows() []row {
	return []row{
		newRow("shm/overlap", "shm 2 overlap size=67108864", target{}),
		newRow("tcp/overlap", "tcp 2 overlap size=67108864", target{}),
		newRow("shm/amrate", "shm 2 amrate", target{must: 2}).againstPeers("shm 2 rate"),
		newRow("shm/amlatency", "shm 2 amlatency", target{}).againstPeers("shm 2 latency"),
		newRow("tcp/amrate", "tcp 2 amrate", target{}).againstPeers("tcp 2 rate"),
		newRow("shm/contrate", "shm 2 contrate", target{}).againstOwn("shm 2 rate"),
		newRow("shm/dup", "shm 2 dup", goal(5, 20)),
		newRow("shm/split", "shm 2 split", goal(1.5, 3)),
		newRow("shm/rma-get", "shm 2 rma get=1", goal(1.2, 2)),
		newRow("shm/attr", "shm 1 attr", goal(2, 4)),
		newRow("shm/typedcopy", "shm 1 typedcopy pack=1", goal(1, 2)),
		newRow("shm/typedcopy-large", "shm 1 typedcopy rows=200 cols=10000 pack=1", goal(1, 2)),
		newRow("shm/reducelocal-10", "shm 1 reducelocal n=10", goal(2, 3)),
		newRow("shm/reducelocal-1e6", "shm 1 reducelocal n=1000000", goal(1, 1.2)),
	}
}

// oddRows vary the sizes, buffers, calls and rank counts that the others hold still.
func oddRows() (rows []row) {
	for _, c := range []struct{ name, command string }{
		{"1-byte", "2 echo bytes=1"},
		{"unaligned", "2 echo bytes=3333 skew=3"},
		{"100k", "2 echo bytes=100003"},
		{"256m", "2 echo bytes=268435455 skew=1"},
		{"fresh", "2 echo bytes=100003 fresh=1"},
		{"structs", "2 echo bytes=333 records=1"},
		{"wildcard", "2 echo any=1"},
		{"context", "2 echo context=1"},
		{"done", "2 echo done=1"},
		{"test", "2 echo test=1"},
		{"probe", "2 echo probe=1"},
		{"ssend", "2 echo ssend=1"},
		{"garbage", "2 echo load=1"},
		{"both-ways", "2 ring bytes=3333"},
		{"ring-n3", "3 ring"},
		{"ring-n8", "8 ring bytes=100003"},
		{"ring-n32", "32 ring"},
		{"incast-n8", "8 incast any=1"},
		{"halo", "2 halo"},
		{"halo-compute", "2 halo part=1"},
		{"halo-exchange", "2 halo part=2"},
	} {
		for _, transport := range []string{"shm", "tcp"} {
			rows = append(rows, newRow("odd/"+transport+"-"+c.name, transport+" "+c.command, target{}))
		}
	}
	return rows
}

// goroutineRows set streams against plain communicators, and goroutine ranks against
// Go's channels.
func goroutineRows() []row {
	level := target{must: 1}
	return []row{
		newRow("shm/stream-latency", "shm 2 latency stream=1", level).againstOwn("shm 2 latency"),
		newRow("shm/stream-rate", "shm 2 rate stream=1", level).againstOwn("shm 2 rate"),
		newRow("local/latency", "shm 1 latency goroutines=2", level).againstOwn("shm 1 channel n=1"),
		newRow("local/latency-1p", "shm 1 latency goroutines=2", level, "GOMAXPROCS=1").againstOwn("shm 1 channel n=1"),
	}
}

func collectiveRows(transport string) []row {
	var rows []row
	add := func(benchmark, suffix, options string, t target) {
		if transport == "tcp" && t.must > 0 {
			t = goal(1, 1.5)
		}
		for _, ranks := range []int{2, 8} {
			name := fmt.Sprintf("%s/%s%s-n%d", transport, benchmark, suffix, ranks)
			rows = append(rows, newRow(name, fmt.Sprintln(transport, ranks, benchmark, options), t))
		}
	}
	usual := goal(1.1, 2)
	add("barrier", "", "", usual)
	for _, benchmark := range []string{"bcast", "allreduce", "allgather", "alltoall"} {
		large := usual
		if benchmark == "allreduce" {
			large.must = 1.5
		}
		add(benchmark, "", "", usual)
		add(benchmark, "-1m", "size=1048576", large)
	}
	for _, benchmark := range []string{"reduce", "scan", "reducescatter", "gather", "scatter"} {
		add(benchmark, "", "", usual)
		add(benchmark, "-1m", "size=1048576", usual)
	}
	for _, benchmark := range []string{"allreduce", "alltoall"} {
		add(benchmark, "-nonblocking", "nonblocking=1", target{})
	}
	for _, benchmark := range []string{"allgather", "alltoall"} {
		add(benchmark, "-varied", "varied=1", target{})
	}
	// Between those sizes and rank counts, there must be no cliff.
	for _, benchmark := range []string{"bcast", "allreduce", "allgather", "alltoall"} {
		for _, ranks := range []int{3, 5, 7} {
			name := fmt.Sprintf("%s/%s-40k-n%d", transport, benchmark, ranks)
			rows = append(rows, newRow(name, fmt.Sprintln(transport, ranks, benchmark, "size=40000"), target{must: 1}))
		}
	}
	return rows
}
