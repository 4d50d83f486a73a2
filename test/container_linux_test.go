package test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/api/mpi"
)

// fillRings touches far more than a MiB of every kind of shared memory.
var fillRings = define("fill-rings", func(world *mpi.Comm, _ []string) error {
	for range 8 {
		check(allPairs(world, 8*kib))
	}
	p, shared := newPattern(0), buffer(world, "shared", 2*mib)
	if world.Rank() == 0 {
		p.fill(shared)
	}
	check(mpi.Bcast(world, shared, 0))
	check(p.verify(shared))
	return circulate(world, everyProtocol...)
})

func TestSmallDevShm(t *testing.T) {
	needPrivateShm(t)
	assert.Empty(t, launch(t, 16, "shm", fillRings).withPrivateShm("small-shm").succeed())
}

// In copyRefused, two ranks swap 64 MiB while one or both lose the right to copy
// across processes: before joining, between transfers, or during one.
var copyRefused = defineMain("copy-refused", func(args []string) {
	at := func(moment string) {
		if args[0] == moment && (args[1] == "both" || number(args[1]) == ownRank()) {
			refuse(unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV)
		}
	}
	at("start")
	mpi.Main(func(world *mpi.Comm) error {
		const size = 64 * mib
		peer, in, out := 1-world.Rank(), make([]byte, size), newPattern(world.Rank()).bytes(size)
		check(circulate(world, mib))
		at("between")
		check(world.Barrier())
		pending := []mpi.Request{mpi.Irecv(world, in, peer, 0), mpi.Isend(world, out, peer, 0)}
		check(world.Barrier()) // Both offers have been claimed.
		at("during")
		check(mpi.WaitAll(pending...))
		check(newPattern(peer).verify(in))
		// Enough transfers for the engine to try each of its methods again.
		for range 100 {
			check(circulate(world, 128*kib))
		}
		return world.Barrier()
	})
})

func TestCrossProcessCopyRefused(t *testing.T) {
	needSeccomp(t)
	for _, moment := range []string{"start", "between", "during"} {
		for _, who := range []string{"0", "1", "both"} {
			t.Run(moment+"/"+who, func(t *testing.T) {
				lines := launch(t, 2, "shm", copyRefused, moment, who).succeed()
				require.LessOrEqual(t, len(lines), 1)
				if len(lines) == 1 || moment == "start" && who == "both" {
					assert.Regexp(t, `^\[gompi: cross-process copy is refused \(operation not permitted\)`, lines)
				}
			})
		}
	}
	t.Run("turned off", func(t *testing.T) {
		assert.Empty(t, launch(t, 2, "shm", copyRefused, "start", "both").with("GOMPI_SHM_SINGLE_COPY=0").succeed())
	})
}

// In noMemfd, the given rank, or else all, cannot make shared memory.
var noMemfd = defineMain("no-memfd", func(args []string) {
	if args[0] == "all" || number(args[0]) == ownRank() {
		refuse(unix.SYS_MEMFD_CREATE)
	}
	programs[nameTransport](nil)
})

func TestWithoutSharedMemory(t *testing.T) {
	needSeccomp(t)
	for who, first := range map[string]int{"all": 0, "2": 2} {
		why := "transport shm is unavailable on rank " + strconv.Itoa(first) + ": .*operation not permitted"
		for _, allowed := range []string{"auto", "shm,tcp"} {
			j := launch(t, 3, allowed, noMemfd, who)
			assert.Len(t, j.succeed(), 4)
			assert.Equal(t, []string{"tcp", "tcp", "tcp"}, j.out.after("over "))
			assert.Regexp(t, `^\[using tcp, because `+why+`\]$`, j.out.after("gompi: "))
		}
		assert.Equal(t, over("tcp", 3), launch(t, 3, "tcp", noMemfd, who).succeed())

		j := launch(t, 3, "shm", noMemfd, who)
		assert.Equal(t, 1, j.run())
		assert.Regexp(t, `^\[rank \d: `+why+`\]$`, j.out.after("gompirun: "))
		assert.Empty(t, j.out.after("over "))
	}
}
