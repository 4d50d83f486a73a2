package launch

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/settings"
)

// agentVariable makes this program an agent. Its value is the route to the job's
// supervisor: overStdio, or a [bootstrap.Target].
const agentVariable, overStdio = "GOMPIRUN_AGENT", "stdio"

func agentFront() int {
	if os.Args[0] == agentFile {
		syscall.Close(agentFD)
	}
	return runSupervisor(Config{})
}

// runAgent runs one host's part of a job. The job's supervisor reports how that
// went, so an error here means that it could not be told.
func (s *supervisor) runAgent(route string) error {
	os.Unsetenv(agentVariable)
	conn, err := dialSupervisor(route)
	if err != nil {
		return fmt.Errorf("the agent cannot call back: %w", err)
	}
	t, orders, j, p, ok := enlist(conn)
	if !ok {
		return nil
	}
	go t.watch(j.Silence)
	layout, shares := j.layout(p.ranks())
	relay, err := bootstrap.NewRelay(layout, t.control)
	if err != nil {
		return err
	}
	s.server, s.where, s.output = relay.Server, "host "+p.Host+": ", newOutput(j.Style, t.stdout, t.stderr)
	s.watchSignals()

	stdin, feed, err := os.Pipe()
	if err == nil {
		go func() { pour(feed, t.stdin); feed.Close() }()
		j.settleIn()
		err = j.fetchPrograms(p, orders, t.orders)
	}
	if err != nil {
		s.fail(statusFailure, "%v", err)
		p = part{}
	}
	s.runRanks(j, p, shares, stdin)
	abandon := s.drain()
	t.stdout.Close()
	t.stderr.Close()
	relay.Finish()
	select {
	case <-t.session.CloseChan():
	case <-abandon:
	}
	return nil
}

// enlist reads the first orders. There are none if the job has failed meanwhile.
func enlist(conn io.ReadWriteCloser) (t *tunnel, orders *bufio.Reader, j *job, p part, ok bool) {
	defer time.AfterFunc(bootstrap.DefaultSilence, func() { conn.Close() }).Stop()
	t, err := newTunnel(conn, true)
	if err != nil {
		return nil, nil, nil, p, false
	}
	orders = bufio.NewReader(t.orders)
	in := gob.NewDecoder(orders)
	ok = in.Decode(&j) == nil && in.Decode(&p) == nil
	return t, orders, j, p, ok
}

func dialSupervisor(route string) (io.ReadWriteCloser, error) {
	if route != overStdio {
		target, err := bootstrap.ParseTarget(route)
		if err != nil {
			return nil, err
		}
		set, _ := settings.Load(os.Environ()) // The job's front has checked them.
		ctx, cancel := context.WithTimeout(context.Background(), bootstrap.DefaultJoinTimeout)
		defer cancel()
		return target.Reach(ctx, set.Silence, []byte(os.Getenv(slurmNodeVariable)))
	}
	// Only the reads and writes of a file that does not block end with its closing.
	var ends [2]*os.File
	for fd := range ends {
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err = errors.Join(err, syscall.SetNonblock(fd, true)); err != nil {
			return nil, err
		}
		ends[fd] = os.NewFile(uintptr(copied), "tunnel")
	}
	fmt.Fprintln(ends[1], readyLine) // The reads see the connection end.
	return duplex{ends[0], ends[1], []io.Closer{ends[0], ends[1]}}, nil
}

// settleIn takes on the launcher's variables and, if this host has it, its directory.
func (j *job) settleIn() {
	for _, entry := range j.Inherited {
		name, value, _ := strings.Cut(entry, "=")
		os.Setenv(name, value)
	}
	if os.Chdir(j.Dir) == nil {
		os.Setenv("PWD", j.Dir)
	}
}

// fetchPrograms points the part's programs at this host's files, and asks for those
// that it lacks.
func (j *job) fetchPrograms(p part, in io.Reader, out io.Writer) error {
	var lacking []int
	for i, ranks := range p.Ranks {
		if len(ranks) > 0 && !j.Programs[i].findCopy() {
			lacking = append(lacking, i)
		}
	}
	if err := gob.NewEncoder(out).Encode(lacking); err != nil {
		return err
	}
	for _, i := range lacking {
		if err := j.Programs[i].receive(in); err != nil {
			return fmt.Errorf("receiving %s: %w", j.Programs[i].Args[0], err)
		}
	}
	return nil
}

// findCopy reports whether this host needs nothing sent to run the program.
func (p *program) findCopy() bool {
	if p.Path == "" {
		return true
	}
	if path, err := exec.LookPath(p.Args[0]); p.Common && err == nil {
		p.Path = path
		return true
	}
	if _, err := exec.LookPath(p.Path); err != nil {
		return false
	}
	f, own, err := openContents(p.Path)
	f.Close()
	return err == nil && own == p.Contents
}

func (p *program) receive(in io.Reader) (err error) {
	if p.file, p.Path, err = unlinkedFile(filepath.Base(p.Path)); err == nil {
		_, err = io.CopyN(p.file, in, p.Contents.Size)
	}
	return err
}
