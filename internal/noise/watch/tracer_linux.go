package watch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/noise"
)

// A tracer is the program, attached to the scheduler.
type tracer struct {
	*ebpf.Collection
	link link.Link
}

// attach makes room for so many ranks.
func attach(ranks int) (*tracer, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	var ns unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &ns); err != nil {
		return nil, fmt.Errorf("finding the PID name space: %w", err)
	}
	c, err := ebpf.NewCollection(describe(ranks, cpus, namespace{uint64(unix.Major(ns.Dev))<<20 | uint64(unix.Minor(ns.Dev)), ns.Ino}))
	if errors.Is(err, unix.EPERM) {
		return nil, errors.New("eBPF needs root, or CAP_BPF and CAP_PERFMON, and a container that allows it")
	} else if err != nil {
		return nil, fmt.Errorf("eBPF does not load, and needs Linux 5.18 or later: %w", err)
	}
	l, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: c.Programs[tracepoint]})
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("eBPF does not attach to the scheduler, and needs Linux 5.18 or later: %w", err)
	}
	return &tracer{c, l}, nil
}

func (t *tracer) close() {
	t.link.Close()
	t.Close()
}

// follow starts to record the preemptions of the process at the other end of conn.
func (t *tracer) follow(conn net.Conn) (uint32, error) {
	pid := uint32(bootstrap.PeerProcess(conn))
	if pid == 0 {
		return 0, errors.New("the rank is outside gompirun's PID name space")
	}
	_ = t.Maps[charges].Put(charge{Victim: pid}, uint64(0)) // Without room, it goes without.
	return pid, t.Maps[watched].Put(pid, uint32(1))
}

func (t *tracer) forget(pid uint32) { _ = t.Maps[watched].Delete(pid) } // It is there.

// intruders adds up a process's charges by the process charged.
func (t *tracer) intruders(victim uint32) ([]noise.Intruder, error) {
	found := map[noise.Intruder]time.Duration{}
	threads := map[uint32]string{}
	keys, times := make([]charge, batch), make([]time.Duration, batch)
	for cursor, more := new(ebpf.MapBatchCursor), true; more; {
		n, err := t.Maps[charges].BatchLookup(cursor, keys, times, nil)
		if more = err == nil; !more && !errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil, fmt.Errorf("reading what eBPF has recorded: %w", err)
		}
		for i, k := range keys[:n] {
			if k.Victim == victim && times[i] > 0 {
				found[k.intruder(threads)] += times[i]
			}
		}
	}
	all := slices.Collect(maps.Keys(found))
	for i := range all {
		all[i].Time = found[all[i]]
	}
	slices.SortFunc(all, func(a, b noise.Intruder) int { return cmp.Compare(b.Time, a.Time) })
	return all, nil
}

// batch is how many charges are read at once.
const batch = 1024

// intruder names the process of a charge, by one of its threads if it has ended. Names
// holds those given so far.
func (c charge) intruder(names map[uint32]string) noise.Intruder {
	thread := unix.ByteSliceToString(c.Thread[:])
	switch {
	case c.PID != 0:
		if _, ok := names[c.PID]; !ok {
			names[c.PID] = cmp.Or(command(c.PID), thread)
		}
		return noise.Intruder{Command: names[c.PID], PID: int(c.PID)}
	case thread == "":
		return noise.Intruder{Command: "processes too many to list"}
	case strings.HasPrefix(thread, "swapper/"):
		return noise.Intruder{Command: "nothing (a CPU quota, or a move between cores)"}
	}
	return noise.Intruder{Command: thread}
}

// command returns a process's name, or "" if it has ended or /proc numbers the
// processes of another name space.
func command(pid uint32) string {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSuffix(string(name), "\n")
}
