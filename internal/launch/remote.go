package launch

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hosts"
	"github.com/gompi/gompi/internal/settings"
)

// A remote is the supervisor's view of one host's agent.
type remote struct {
	part
	stdout, stderr *os.File // They lead to the job's output.
	// connect waits for the agent to start.
	connect func(context.Context) (io.ReadWriteCloser, error)
}

// runHosts runs a job through agents, until no process is left.
func (s *supervisor) runHosts(j *job, parts []part, ssh string) {
	// An interrupted launcher waits for as long as agents need to end their ranks.
	// Without it, they do that all the same.
	running, abandon := context.WithCancel(s.hurried)
	defer abandon()
	context.AfterFunc(s.interrupted, func() { time.AfterFunc(2*grace+bootstrap.TermGrace, abandon) })

	set, _ := settings.Load(override(os.Environ(), j.Environ...)) // The front has checked them.
	j.Silence = set.Silence
	j.Dir, _ = os.Getwd()
	remotes, err := s.startAgents(running, j, parts, ssh, set)
	if err != nil {
		s.fail(startStatus(err), "%v", err)
	}
	s.settle()

	late := fmt.Errorf("not ready after %v (%s)", set.JoinTimeout, bootstrap.JoinTimeoutVariable)
	starting, stop := context.WithTimeoutCause(running, set.JoinTimeout, late)
	defer stop()
	var agents sync.WaitGroup
	for _, r := range remotes {
		agents.Go(func() { s.serve(starting, running, j, r) })
	}
	done := make(chan struct{})
	go func() { agents.Wait(); close(done) }()
	go func() { <-s.server.Failed(); stop() }()
	s.await(done, func() bool { reap(s.ended); return false })
	if !s.failed() {
		s.awaitFor(j.Silence, s.childrenEnded) // srun complains if it is hurried.
	}
	s.clear()
}

// startAgents starts what leads to each host.
func (s *supervisor) startAgents(ctx context.Context, j *job, parts []part, ssh string, set settings.Settings) (remotes []*remote, err error) {
	for _, p := range parts {
		r := &remote{part: p}
		if r.stdout, err = s.output.pipe(&stream{sink: s.output.stdout}); err == nil {
			r.stderr, err = s.output.pipe(&stream{sink: s.output.stderr})
		}
		if err != nil {
			return nil, err
		}
		remotes = append(remotes, r)
	}
	self, err := packSelf()
	if err != nil {
		return nil, err
	}
	if ssh == "" && hosts.InSlurm(os.Getenv) {
		err = s.startSrun(ctx, self, remotes, set)
	} else {
		j.Inherited = portable(os.Environ())
		for i := 0; i < len(remotes) && err == nil; i++ {
			err = s.startSSH(self, remotes[i], sshCommand(ssh, set.Silence))
		}
	}
	if err != nil {
		return nil, err
	}
	return remotes, nil
}

// serve sees one agent from its start to its end.
func (s *supervisor) serve(starting, running context.Context, j *job, r *remote) {
	hangUp := func() { r.stdout.Close(); r.stderr.Close() }
	defer hangUp()
	conn, err := r.connect(starting)
	if err != nil {
		s.fail(statusFailure, "host %s: %v", r.Host, err)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(running, func() { conn.Close(); hangUp() })()
	t, err := newTunnel(conn, false)
	if err != nil {
		s.fail(statusFailure, "host %s: %v", r.Host, err)
		return
	}
	defer t.session.Close()
	go t.watch(j.Silence)
	go func() {
		if err := instruct(t.orders, j, r.part); err != nil && !t.session.IsClosed() && !errors.Is(err, io.EOF) {
			s.fail(statusFailure, "host %s: sending the program: %v", r.Host, err)
			t.session.Close()
		}
	}()
	ranks := r.ranks()
	if ranks[0] == 0 {
		go func() { pour(t.stdin, os.Stdin); t.stdin.Close() }()
	}
	var output sync.WaitGroup
	defer output.Wait()
	output.Go(func() { pour(r.stdout, t.stdout); pour(io.Discard, t.stdout) })
	output.Go(func() { pour(r.stderr, t.stderr); pour(io.Discard, t.stderr) })

	if err := s.server.Attach(t.control, ranks); err != nil {
		cause := "lost the connection to its host " + r.Host
		if t.silent.Load() {
			cause = "its host " + r.Host + " " + bootstrap.SilentFor(j.Silence)
		}
		s.server.Lose(ranks, cause)
		t.session.Close()
	}
}

// pour copies until either side ends. Whoever owns that side reports why.
func pour(dst io.Writer, src io.Reader) { _, _ = io.Copy(dst, src) }

// instruct gives an agent its part, and the programs that its host lacks.
func instruct(orders io.ReadWriter, j *job, p part) error {
	var lacking []int
	out := gob.NewEncoder(orders)
	if err := errors.Join(out.Encode(j), out.Encode(p)); err != nil {
		return err
	}
	if err := gob.NewDecoder(orders).Decode(&lacking); err != nil {
		return err
	}
	for _, i := range lacking {
		size := j.Programs[i].Contents.Size
		if n, err := io.Copy(orders, io.NewSectionReader(j.Programs[i].file, 0, size)); err != nil || n < size {
			return errors.Join(err, errors.New("its file has been cut short"))
		}
	}
	return nil
}
