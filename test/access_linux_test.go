package test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/auth"
)

const proceed, secret mark = "proceed", "secret"

// In openHouse, the ranks wait for their test before they connect to each other.
// With an argument, the job then ends in a panic.
var openHouse = define("open-house", func(world *mpi.Comm, args []string) error {
	if world.Rank() == 0 {
		check(os.WriteFile(secret.path(), []byte(os.Getenv("GOMPI_SECRET")), 0o600))
		fmt.Println("process", os.Getppid())
	}
	fmt.Println("process", os.Getpid())
	proceed.await()
	check(allPairs(world, 8))
	check(circulate(world, everyProtocol...))
	if len(args) > 0 && world.Rank() == 1 {
		panic("boom")
	}
	return world.Barrier()
})

const houseRanks = 3

// visit starts openHouse, and returns the ids of all its processes.
func visit(t *testing.T, transport string, args ...string) (j *job, pids []string) {
	j = launch(t, houseRanks, transport, openHouse, args...).with("GOMPI_DEVICES=2", "GOMPI_SECRETS=1").start()
	return j, append(j.awaitLines("process ", 1+houseRanks), strconv.Itoa(j.Process.Pid))
}

// A listener is a socket at which a process can be reached.
type listener struct{ network, address string }

// listeners returns those that the given processes own. It requires that each of
// their sockets is a Unix socket or TCP on loopback.
func listeners(t *testing.T, pids []string) (found []listener) {
	unknown := map[string]bool{}
	for _, pid := range pids {
		for _, fd := range must(filepath.Glob("/proc/" + pid + "/fd/*")) {
			target, _ := os.Readlink(fd)
			if inode, ok := strings.CutPrefix(target, "socket:["); ok {
				unknown[strings.TrimSuffix(inode, "]")] = true
			}
		}
	}
	rows := func(table string, inodeColumn int) (own [][]string) {
		for line := range strings.Lines(string(must(os.ReadFile("/proc/net/" + table)))) {
			if row := strings.Fields(line); len(row) > inodeColumn && unknown[row[inodeColumn]] {
				delete(unknown, row[inodeColumn])
				own = append(own, row)
			}
		}
		return own
	}
	const unixListens, tcpListens, loopback = "00010000", "0A", "0100007F"
	for range 10 { // A table that changes while it is read may skip rows.
		for _, row := range rows("unix", 6) {
			if row[3] == unixListens {
				require.True(t, strings.HasPrefix(row[7], "@"), "%s is a file", row[7])
				found = append(found, listener{"unix", row[7]})
			}
		}
		for _, row := range rows("tcp", 9) {
			host, port, _ := strings.Cut(row[1], ":")
			require.Equal(t, loopback, host)
			if row[3] == tcpListens {
				found = append(found, listener{"tcp", fmt.Sprint("127.0.0.1:", must(strconv.ParseUint(port, 16, 16)))})
			}
		}
	}
	require.Empty(t, unknown, "sockets of other kinds")
	return found
}

func (l listener) dial(t *testing.T) net.Conn {
	conn, err := net.Dial(l.network, l.address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(watchdog)))
	return conn
}

func requireHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestStrangersAreTurnedAway(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport string) {
		t.Parallel()
		j, pids := visit(t, transport)
		doors := listeners(t, pids)
		require.Len(t, doors, 1+2*houseRanks, "the control socket, and one per device")
		var silent []net.Conn
		for _, door := range doors {
			garbage := door.dial(t)
			_, _ = garbage.Write(newPattern(0)[:4*kib]) // The job may hang up first.
			requireHangUp(t, garbage)

			impostor := door.dial(t)
			require.ErrorIs(t, auth.Dial(impostor, auth.NewSecret(), make([]byte, 4)), auth.ErrSecret)
			requireHangUp(t, impostor)

			require.NoError(t, door.dial(t).Close())
			// More than a device keeps waiting, so genuine peers find it full.
			for range 140 {
				conn := door.dial(t)
				_, err := conn.Read(make([]byte, 1))
				require.NoError(t, err)
				silent = append(silent, conn)
			}
		}
		if long { // The job gives up on them after ten seconds.
			for _, conn := range silent {
				requireHangUp(t, conn)
			}
		}
		j.set(proceed)
		assert.Zero(t, j.wait())
		assert.Empty(t, j.out.after("gompi: "))
	})
}

func TestSecretStaysOutOfSight(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		j, pids := visit(t, transport, "panic")
		text := string(must(os.ReadFile(filepath.Join(j.marks, string(secret)))))
		raw := must(hex.DecodeString(text))
		require.GreaterOrEqual(t, len(raw), 16)
		visible := []string{fmt.Sprint(listeners(t, pids))}
		for _, pid := range pids {
			visible = append(visible, string(must(os.ReadFile("/proc/"+pid+"/cmdline"))))
		}
		j.set(proceed)
		require.Equal(t, 2, j.wait())
		assert.False(t, slices.ContainsFunc(append(visible, j.out.String()), func(s string) bool {
			return strings.Contains(strings.ToLower(s), text) || strings.Contains(s, string(raw))
		}))
	})
}
