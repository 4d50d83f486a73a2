package bootstrap

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A pmiServer is as strict as Slurm's and Hydra's together.
type pmiServer struct {
	t     *testing.T
	ends  []net.Conn
	lasts chan string // Each rank's last request.

	mu             sync.Mutex
	hidden, values map[string]string // Before and after a barrier.
	waiting        int
}

func joinPMI(t *testing.T, ranks int) (*pmiServer, []Job) {
	s := &pmiServer{t: t, lasts: make(chan string, ranks), hidden: map[string]string{}}
	var environs [][]string
	for rank := range ranks {
		fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		require.NoError(t, err)
		file := os.NewFile(uintptr(fds[0]), "server")
		conn, err := net.FileConn(file)
		require.NoError(t, err)
		file.Close()
		t.Cleanup(func() { conn.Close(); syscall.Close(fds[1]) })
		s.ends = append(s.ends, conn)
		environs = append(environs, strings.Fields(fmt.Sprint("PMI_FD=", fds[1], " PMI_RANK=", rank, " PMI_SIZE=", ranks)))
	}
	jobs := make([]Job, ranks)
	together(jobs, func(rank int, _ Job) {
		go s.serve(s.ends[rank])
		var err error
		jobs[rank], err = Join(environs[rank], Options{JoinTimeout: watchdog})
		assert.NoError(t, err)
	})
	require.NotContains(t, jobs, nil)
	return s, jobs
}

func (s *pmiServer) serve(conn net.Conn) {
	for requests := bufio.NewScanner(conn); requests.Scan(); {
		command, _, _ := strings.Cut(strings.TrimPrefix(requests.Text(), "cmd="), " ")
		words, _ := parsePMI(requests.Bytes(), command)
		s.mu.Lock()
		switch command {
		case "init":
			fmt.Fprintln(conn, "cmd=response_to_init rc=0 pmi_version=1")
		case "get_my_kvsname":
			fmt.Fprintln(conn, "cmd=my_kvsname rc=0 kvsname=K")
		case "put":
			assert.True(s.t, words["kvsname"] == "K" && words["value"] != "" && len(requests.Text()) < 1000)
			s.hidden[words["key"]] = words["value"]
			fmt.Fprintln(conn, "cmd=put_result rc=0")
		case "barrier_in":
			if s.waiting++; s.waiting%len(s.ends) == 0 {
				s.values, s.hidden = s.hidden, map[string]string{}
				for _, end := range s.ends {
					fmt.Fprintln(end, "cmd=barrier_out tag=0")
				}
			}
		case "get":
			fmt.Fprintln(conn, "cmd=get_result rc=0 value="+s.values[words["key"]])
		default:
			s.lasts <- requests.Text()
			fmt.Fprintln(conn, "cmd=finalize_ack rc=0")
		}
		s.mu.Unlock()
	}
}

func TestPMI(t *testing.T) {
	s, jobs := joinPMI(t, 3)
	assert.True(t, jobs[0].(*foreignJob).server.listener.Addr().(*net.TCPAddr).IP.IsLoopback())
	together(jobs, func(_ int, job Job) {
		assert.Equal(t, jobs[0].Info().Secret, job.Info().Secret)
		assert.NoError(t, job.Leave())
		assert.Equal(t, "cmd=finalize", <-s.lasts)
	})
}

func TestPMILauncherDies(t *testing.T) {
	s, jobs := joinPMI(t, 3)
	s.ends[2].Close()
	together(jobs, func(_ int, job Job) {
		assert.EqualError(t, (<-job.Events()).Failure, "rank 2: "+lostLauncher)
		assert.NoError(t, job.Leave())
	})
}

func TestPMIxWire(t *testing.T) {
	pair := items{}.item().text("k").unsigned(pmixString).text("v")
	assert.Equal(t, "02046b0003047600", hex.EncodeToString(pair))
	stream := append(pmixFrame(0, 3, command(9)), pmixFrame(0, pmixFirstTag+1, items{}.item().signed(0).buffer(pair))...)
	reply, err := readPMIx(bufio.NewReader(bytes.NewReader(stream)))
	require.NoError(t, err)
	reply, err = pmixStatus(reply)
	require.NoError(t, err)
	value, err := pmixValue(reply, "k")
	require.NoError(t, err)
	assert.Equal(t, "v", value)
	_, err = pmixValue(reply, "other")
	assert.ErrorContains(t, err, "has no other")
	_, err = pmixStatus(items{}.item().signed(-46))
	assert.ErrorContains(t, err, "status -46")
}

func FuzzPMI(f *testing.F) {
	f.Add([]byte("cmd=get_result rc=0 value=00ff,10.0.0.1:1,[::1]:2\n"))
	f.Add([]byte("cmd=get_result rc=1 msg=key_not_found\n"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		reply, _ := readPMI(bufio.NewReader(bytes.NewReader(wire)))
		words, err := parsePMI(reply, "get_result")
		if err != nil {
			return
		}
		require.Contains(t, []string{"", "0"}, words["rc"])
		if target, err := ParseTarget(words["value"]); err == nil {
			again, err := ParseTarget(target.Encode())
			require.NoError(t, err)
			require.Equal(t, target, again)
		}
	})
}

func FuzzPMIx(f *testing.F) {
	f.Add(pmixFrame(0, pmixFirstTag+1, items{}.item().signed(0).text("k").unsigned(pmixString).text("v")))
	f.Fuzz(func(t *testing.T, wire []byte) {
		reply, _ := readPMIx(bufio.NewReader(bytes.NewReader(wire)))
		require.LessOrEqual(t, len(reply), len(wire))
		reply, _ = pmixStatus(reply)
		if value, err := pmixValue(reply, "k"); err == nil {
			require.Contains(t, string(wire), value)
		}
	})
}

func FuzzSeat(f *testing.F) {
	f.Add(seat{host: hostID(), usable: 2, mask: firstCPUs()}.encode())
	f.Fuzz(func(t *testing.T, card []byte) {
		mine := seat{host: hostID(), usable: 1, mask: firstCPUs()}
		var info Info
		if info.place(mine, [][]byte{mine.encode(), card}) == nil {
			require.Equal(t, 3, info.Hosts+info.HostRanks)
		}
	})
}
