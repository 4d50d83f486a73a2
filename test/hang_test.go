package test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/progress"
)

// planted says that the caller is about to hang, and names the next line.
func planted(name string) {
	_, file, line, _ := runtime.Caller(1)
	fmt.Printf("planted %s %s:%d\n", name, file, line+1)
}

// hangs holds programs that never end, unless the job fails.
var hangs = map[string]func(world *mpi.Comm) error{
	"ring": func(world *mpi.Comm) error {
		next := (world.Rank() + 1) % world.Size()
		if world.Rank() == 2 {
			check(mpi.Send(world, make([]int32, 3), 1, 8))
			mpi.Irecv(world, make([]byte, 1), mpi.AnySource, 5)
		}
		planted("RING")
		_, err := mpi.Recv(world, make([]int32, 3), next, 7)
		return err
	},
	"board": func(world *mpi.Comm) error {
		c := must(world.Dup())
		for range 20 {
			check(c.Barrier())
		}
		if world.Rank() == 3 {
			planted("SEND")
			return mpi.Ssend(world, make([]byte, 9), 0, 1)
		}
		planted("BARRIER")
		return c.Barrier()
	},
	"threads": func(world *mpi.Comm) error {
		return world.RunThreads(3, func(c *mpi.Comm) error {
			planted("THREAD")
			_, err := mpi.Recv(c, make([]byte, 1), (c.Rank()+1)%3, 2)
			return err
		})
	},
	"call": func(world *mpi.Comm) error {
		node := rpc.New(world)
		stall := rpc.Register(node, "stall", func(context.Context, rpc.None) (rpc.None, error) {
			planted("HANDLER")
			_, err := mpi.Recv(world, []byte{0}, 0, 3)
			return rpc.None{}, err
		})
		check(node.Start())
		if world.Rank() == 0 {
			planted("CALL")
			_, err := stall.Call(context.Background(), 1, rpc.None{})
			return err
		}
		planted("CLOSE")
		return node.Close()
	},
	"assorted": func(world *mpi.Comm) error {
		win := must(mpi.ExposeWindow(world, make([]int64, 1)))
		if world.Rank() == 0 {
			check(win.Lock(1))
			check(win.Flush(1))
		}
		check(world.Barrier())
		switch world.Rank() {
		case 0:
			done := world.Context().Done()
			planted("CHANNEL")
			<-done
			return nil
		case 1:
			q := world.Channel().Engine().NewQueue()
			planted("QUEUE")
			_, err := q.Wait(context.Background(), make([]progress.Event, 1))
			return err
		case 2:
			planted("LOCK")
			return win.Lock(1)
		case 3:
			r := world.Ibarrier()
			planted("WAIT")
			_, err := r.Wait()
			return err
		}
		a, b := mpi.Irecv(world, []byte{0}, 0, 1), mpi.Irecv(world, []byte{0}, 1, 2)
		planted("ANY")
		_, _, err := mpi.WaitAny(a, b)
		return err
	},
}

var hangIn = define("hang-in", func(world *mpi.Comm, args []string) error { return hangs[args[0]](world) })

// awaitPlants waits until so many goroutines hang, and returns what puts their names
// for their places.
func (j *job) awaitPlants(count int) *strings.Replacer {
	var pairs []string
	for _, line := range j.awaitLines("planted ", count) {
		name, place, _ := strings.Cut(line, " ")
		pairs = append(pairs, place, name)
	}
	time.Sleep(100 * time.Millisecond) // For the step from the line to the call.
	return strings.NewReplacer(pairs...)
}

// endsWith waits for a job that is meant to hang, and returns its output.
func (j *job) endsWith(status int) string {
	j.t.Helper()
	<-j.gone
	_ = j.Wait() // The status tells.
	require.NotContains(j.t, j.out.String(), "DATA RACE")
	require.Equal(j.t, status, j.ProcessState.ExitCode())
	return j.out.String()
}

const ringReport = `
  Cycles of waits:
    rank 0 -> rank 1 -> rank 2 -> rank 3 -> rank 0
  Waiting:
    ranks 0-3: mpi.Recv at RING: receive from its rank+1, tag 7, on world
  Started, and not complete:
    rank 2: receive from any rank, tag 5, on world
  Arrived, and matched by no receive:
    rank 1: 12 bytes from rank 2, tag 8, on world
`

func TestHangReport(t *testing.T) {
	for name, c := range map[string]struct {
		ranks, plants int
		setting       string
		want          []string
	}{
		"ring": {4, 4, "GOMPI_SPIN=1h", []string{"gompirun: received SIGQUIT" + ringReport}},
		"board": {4, 4, "", []string{
			"rank 0 -> rank 3 -> rank 0\n",
			"ranks 0-2: mpi.Comm.Barrier at BARRIER: held up by rank 3, on world/dup1\n",
			"rank 3: mpi.Ssend at SEND: send 9 bytes to rank 0, tag 1, on world\n",
			"rank 0: 9 bytes from rank 3, tag 1, on world\n",
		}},
		"threads": {1, 3, "", []string{
			"rank 0 thread 0 -> rank 0 thread 1 -> rank 0 thread 2 -> rank 0 thread 0\n",
			"rank 0: mpi.Recv at THREAD: receive from its rank+1, tag 2, on world/threads1, as its ranks 0-2 (3 in all)\n",
		}},
		"call": {2, 3, "", []string{
			"rank 0: rpc.Func.Call at CALL",
			"rank 1: mpi.Recv at HANDLER: receive from rank 0, tag 3, on world\n",
			"rank 1: rpc.Node.Close at CLOSE",
		}},
		"assorted": {5, 5, "", []string{
			"rank 0: a channel receive at CHANNEL\n",
			"rank 1: progress.Queue.Wait at QUEUE: events of a queue\n",
			"rank 2: mpi.Window.Lock at LOCK: a reply from rank 1, on world/",
			"rank 3: mpi.Request.Wait at WAIT: Barrier, on world\n",
			"rank 3: a non-blocking collective, held up by rank ",
			"rank 4: mpi.WaitAny at ANY: receive from rank 1, tag 2, on world, among others\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := launch(t, c.ranks, "auto", hangIn, name)
			if c.setting != "" {
				j.with(c.setting)
			}
			names := j.start().awaitPlants(c.plants)
			j.signalGroup(syscall.SIGQUIT) // As the terminal does.
			report := names.Replace(j.endsWith(131))
			for _, want := range c.want {
				assert.Contains(t, report, want)
			}
			assert.Equal(t, name != "assorted" && name != "call", strings.Contains(report, "Cycles"))
		})
	}
}

// loginHere returns a stand-in for ssh, for which every host is this one.
func loginHere(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "login")
	require.NoError(t, os.WriteFile(path, []byte(`exec sh -c "$2"`), 0o600))
	return "sh " + path
}

func TestHangReportFromAfar(t *testing.T) {
	for name, flags := range map[string][]string{
		"on other hosts":  {"-ssh", loginHere(t), "-host", "a:2,b:2"},
		"under a wrapper": {"sh", "-c", `ulimit -c 0; "$@"; exit`, "sh"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := gompirun(t, 4, "auto", append(flags, self, hangIn, "ring")...).start()
			names := j.awaitPlants(4)
			j.signalGroup(syscall.SIGQUIT)
			assert.Contains(t, names.Replace(j.endsWith(131)), "gompirun: received SIGQUIT"+ringReport)
		})
	}
}

var hangApart = defineMain("hang-apart", func([]string) {
	mpi.Main(func(world *mpi.Comm) error {
		check(world.Barrier())
		switch world.Rank() {
		case 0:
			return nil
		case 1:
			fmt.Println("pid", os.Getpid())
		}
		planted("SLEEP")
		time.Sleep(watchdog)
		return nil
	})
})

func TestHangReportNamesRanksThatCannotAnswer(t *testing.T) {
	t.Parallel()
	j := launch(t, 3, "auto", hangApart).start()
	names := j.awaitPlants(2)
	require.NoError(t, syscall.Kill(number(j.awaitLines("pid ", 1)[0]), syscall.SIGSTOP))
	require.NoError(t, j.Process.Signal(syscall.SIGQUIT))
	report := names.Replace(j.endsWith(131))
	assert.Contains(t, report, "rank 1: does not answer")
	assert.Contains(t, report, "rank 2: time.Sleep at SLEEP\n")
	assert.Regexp(t, "rank 0: (closing|has left the job)", report)
}

func TestTimeoutNamesARankThatNeverJoins(t *testing.T) {
	t.Parallel()
	for limit := time.Second; ; limit *= 2 { // A loaded machine starts ranks slowly.
		j := gompirun(t, 2, "auto", "-timeout", limit.String(), "sh", "-c", `[ $GOMPI_RANK = 0 ] || exec sleep 600; exec "$@"`, "sh", self, hangApart)
		report := j.start().endsWith(124)
		if strings.Contains(report, "rank 0: waits for the others to join\n") || limit > 10*time.Second {
			assert.Regexp(t, "^gompirun: timed out after .*\n.*\n *rank 1: has not joined the job\n *rank 0: waits", report)
			return
		}
	}
}

// Under another launcher, rank 0 prints the report.
func TestHangReportWithoutGompirun(t *testing.T) {
	t.Parallel()
	address := "GOMPI_ADDRESS=" + freeAddress(t)
	var ranks []*job
	for rank := range 4 {
		ranks = append(ranks, command(t, self, hangIn, "ring").
			with(address, "GOMPI_SIZE=4", fmt.Sprint("GOMPI_RANK=", rank), "GOMPI_SECRET="+strings.Repeat("s", 32)).start())
	}
	var names *strings.Replacer
	for _, j := range ranks {
		names = j.awaitPlants(1)
	}
	require.NoError(t, ranks[2].Process.Signal(syscall.SIGQUIT))
	assert.Contains(t, names.Replace(ranks[0].endsWith(131)), "gompi: received SIGQUIT"+ringReport)
	for _, j := range ranks[1:] {
		assert.NotContains(t, j.endsWith(131), "Waiting")
	}
}

var hangInProcess = defineMain("hang-in-process", func([]string) { fmt.Println("ended:", mpi.Run(4, hangs["ring"])) })

func TestTimeoutOfGoroutineRanks(t *testing.T) {
	t.Parallel()
	j := command(t, self, hangInProcess).with("GOMPI_TIMEOUT=2s").start()
	names := j.awaitPlants(4)
	assert.Contains(t, names.Replace(j.endsWith(0)), "gompi: timed out after 2s"+ringReport)
	assert.Regexp(t, "job failed.*timed out after 2s", j.out.after("ended:"))
}

var bufferedSwap = define("buffered-swap", func(world *mpi.Comm, _ []string) error {
	other := 1 - world.Rank()
	planted("SWAP")
	check(mpi.Send(world, []byte{1}, other, 0))
	_, err := mpi.Recv(world, []byte{0}, other, 0)
	return err
})

func TestCheckExposesBuffering(t *testing.T) {
	t.Parallel()
	launch(t, 2, "auto", bufferedSwap).succeed()
	j := gompirun(t, 2, "auto", "-check", self, bufferedSwap).start()
	names := j.awaitPlants(2)
	require.NoError(t, j.Process.Signal(syscall.SIGQUIT))
	assert.Contains(t, names.Replace(j.endsWith(131)), "ranks 0-1: mpi.Send at SWAP: send 1 bytes to its rank+1, tag 0, on world\n")
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}
