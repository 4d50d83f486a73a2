package main

// A benchCase is one benchmark.
type benchCase struct {
	run  func(*bench) error
	pair bool     // It needs exactly two ranks.
	keys []string // Its options, besides those that all cases take.
}

// pairCase describes a point-to-point case.
func pairCase(run func(*bench) error, keys ...string) benchCase {
	return benchCase{run: run, pair: true, keys: append(keys, "size", "alloc")}
}

// collectiveCase describes a collective that has a payload.
func collectiveCase(run func(*bench) error, keys ...string) benchCase {
	return benchCase{run: run, keys: append(keys, "size", "nonblocking")}
}

var cases = map[string]benchCase{
	"latency":       pairCase(latency),
	"rate":          pairCase(rate),
	"bandwidth":     pairCase(bandwidth, "touch"),
	"mtrate":        pairCase(mtRate, "threads", "comms"),
	"mtlatency":     pairCase(mtLatency, "threads", "comms"),
	"match":         pairCase(match, "n", "unexpected"),
	"burst":         pairCase(burst),
	"overlap":       pairCase(overlap),
	"busy":          pairCase(busy),
	"amrate":        pairCase(activeRate),
	"amlatency":     pairCase(activeLatency),
	"contrate":      pairCase(continuedRate),
	"rma":           pairCase(rma, "get", "create"),
	"barrier":       {run: barrier, keys: []string{"nonblocking"}},
	"bcast":         collectiveCase(bcast),
	"allreduce":     collectiveCase(allreduce),
	"reduce":        collectiveCase(reduce),
	"scan":          collectiveCase(scan),
	"reducescatter": collectiveCase(reduceScatter, "varied"),
	"gather":        collectiveCase(gather, "varied"),
	"scatter":       collectiveCase(scatter, "varied"),
	"allgather":     collectiveCase(allgather, "varied"),
	"alltoall":      collectiveCase(alltoall, "varied"),
	"dup":           {run: dup},
	"split":         {run: split},
	"attr":          {run: attr},
	"typedcopy":     {run: typedCopy, keys: []string{"rows", "cols", "pack"}},
	"reducelocal":   {run: reduceLocal, keys: []string{"n"}},
	"channel":       {run: channel, keys: []string{"n"}},
	"echo":          {run: traffic, pair: true, keys: trafficKeys},
	"ring":          {run: traffic, keys: trafficKeys},
	"incast":        {run: traffic, keys: trafficKeys},
	"halo":          {run: halo, keys: []string{"rows", "cols", "part"}},
	"startup":       {run: startup},
}

// startup leaves only joining and leaving the job, for the caller to time.
func startup(*bench) error { return nil }
