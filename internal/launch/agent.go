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
	t, orders, j, p, err := enlist(route)
	if err != nil {
		return fmt.Errorf("the agent got no job: %w", err)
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

// enlist connects to the job's supervisor and reads its first orders.
func enlist(route string) (t *tunnel, orders *bufio.Reader, j *job, p part, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), bootstrap.DefaultJoinTimeout)
	defer cancel()
	conn, err := dialSupervisor(ctx, route)
	if err != nil {
		return nil, nil, nil, p, err
	}
	defer time.AfterFunc(bootstrap.DefaultSilence, func() { conn.Close() }).Stop()
	if t, err = newTunnel(conn, true); err != nil {
		return nil, nil, nil, p, err
	}
	orders = bufio.NewReader(t.orders)
	in := gob.NewDecoder(orders)
	if err = in.Decode(&j); err == nil {
		err = in.Decode(&p)
	}
	return t, orders, j, p, err
}

func dialSupervisor(ctx context.Context, route string) (io.ReadWriteCloser, error) {
	if route != overStdio {
		target, err := bootstrap.ParseTarget(route)
		if err != nil {
			return nil, err
		}
		return target.Reach(ctx, bootstrap.DefaultSilence, []byte(os.Getenv(slurmNodeVariable)))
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
	_, err := fmt.Fprintln(ends[1], readyLine)
	return duplex{ends[0], ends[1], []io.Closer{ends[0], ends[1]}}, err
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
