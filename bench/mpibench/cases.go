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
	"barrier":       {run: barrier},
	"bcast":         {run: bcast, keys: []string{"size"}},
	"allreduce":     {run: allreduce, keys: []string{"size"}},
	"reduce":        {run: reduce, keys: []string{"size"}},
	"scan":          {run: scan, keys: []string{"size"}},
	"reducescatter": {run: reduceScatter, keys: []string{"size"}},
	"gather":        {run: gather, keys: []string{"size"}},
	"scatter":       {run: scatter, keys: []string{"size"}},
	"allgather":     {run: allgather, keys: []string{"size"}},
	"alltoall":      {run: alltoall, keys: []string{"size"}},
	"dup":           {run: dup},
	"split":         {run: split},
	"attr":          {run: attr},
	"typedcopy":     {run: typedCopy, keys: []string{"rows", "cols", "pack"}},
	"reducelocal":   {run: reduceLocal, keys: []string{"n"}},
	"channel":       {run: channel, keys: []string{"n"}},
	"startup":       {run: startup},
}

// startup leaves only joining and leaving the job, for the caller to time.
func startup(*bench) error { return nil }
