package launch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// sshCommand returns shell text that runs its arguments, a host and a command. Our
// options come last, because ssh keeps the first value that it gets.
func sshCommand(ssh string, silence time.Duration) string {
	ssh = cmp.Or(strings.TrimSpace(ssh), "ssh")
	if filepath.Base(strings.Fields(ssh)[0]) == "ssh" {
		ssh += fmt.Sprintf(" -T -o BatchMode=yes -o ConnectTimeout=%d", silence/time.Second)
	}
	return ssh + ` "$@"`
}

// A carrier is a child that leads to agents. The terminal's signals do not reach
// it, so that it outlasts the ranks at its far end.
type carrier struct {
	stdin, stdout *os.File
	// gone ends when it does, with a cause that says how.
	gone context.Context
}

// startCarrier runs c, whose standard error goes to the job's through a stream.
func (s *supervisor) startCarrier(c child, name string, stderr *stream) (k carrier, err error) {
	c.aloof, c.files = true, make([]*os.File, 3)
	defer func() {
		for _, f := range c.files {
			f.Close()
		}
	}()
	if c.files[0], k.stdin, err = os.Pipe(); err != nil {
		return k, err
	}
	if k.stdout, c.files[1], err = os.Pipe(); err != nil {
		return k, err
	}
	stderr.sink = s.output.stderr
	if c.files[2], err = s.output.pipe(stderr); err != nil {
		return k, err
	}
	gone, end := context.WithCancelCause(context.Background())
	k.gone = gone
	return k, s.spawn(c, func(ws syscall.WaitStatus) {
		_, cause := describe(ws)
		end(errors.New(name + " " + cause))
	})
}

// startSSH starts an agent that talks over its standard input and output. This
// host's needs no ssh.
func (s *supervisor) startSSH(self parcel, r *remote, command string) error {
	name := "ssh"
	c := child{path: "/bin/sh", args: []string{"sh", "-c", command, "ssh", r.Host, "exec sh -c '" + bootScript + "'"}, environ: os.Environ()}
	if r.local {
		name, c = "the agent", child{path: self.path, args: []string{"gompi-agent"}, environ: override(c.environ, agentVariable+"="+overStdio)}
	}
	k, err := s.startCarrier(c, name, &stream{tag: r.Host + ": "})
	if err != nil {
		return err
	}
	r.connect = func(ctx context.Context) (io.ReadWriteCloser, error) {
		in := bufio.NewReader(k.stdout)
		conn := duplex{in, k.stdin, []io.Closer{k.stdin, k.stdout}}
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		if !r.local {
			path, _ := os.Executable()
			_, _ = io.WriteString(k.stdin, self.header(path)) // The reads see the carrier end.
		}
		if ready := boot(in, k.stdin, self); stop() && ready {
			return conn, nil
		}
		conn.Close()
		select {
		case <-k.gone.Done():
			return nil, context.Cause(k.gone)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil
}

// boot answers bootScript, and reports whether the agent has started. It skips
// whatever a login prints.
func boot(in *bufio.Reader, out io.Writer, self parcel) bool {
	for {
		line, err := in.ReadString('\n')
		switch {
		case err != nil:
			return false
		case strings.HasSuffix(line, askLine+"\n"):
			pour(out, self.body())
		case strings.HasSuffix(line, readyLine+"\n"):
			return true
		}
	}
}
