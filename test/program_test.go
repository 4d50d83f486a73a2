package test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gompi/gompi/api/mpi"
)

// This file is the ranks' side of the harness.

const (
	kib = 1 << 10
	mib = 1 << 20
)

// programs holds what the test binary can be, by its first argument.
var programs = map[string]func(args []string){}

// defineMain defines a program, and returns the argument that selects it.
func defineMain(name string, main func(args []string)) string {
	programs[name] = main
	return name
}

// define defines a program that runs under [mpi.Main].
func define(name string, body func(world *mpi.Comm, args []string) error) string {
	return defineMain(name, func(args []string) {
		mpi.Main(func(world *mpi.Comm) error { return body(world, args) })
	})
}

// must and check end a rank over an error that its test does not provoke.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func number(text string) int { return must(strconv.Atoi(text)) }

// ownRank is known before the rank has joined.
func ownRank() int { return number(os.Getenv("GOMPI_RANK")) }

func killSelf() {
	check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	time.Sleep(watchdog)
}

// A mark is an event that a job's ranks and its test share without gompi.
type mark string

const marksVariable = "TEST_MARKS"

func (m mark) of(rank int) mark { return m + mark(strconv.Itoa(rank)) }
func (m mark) path() string     { return filepath.Join(os.Getenv(marksVariable), string(m)) }
func (m mark) set()             { check(os.WriteFile(m.path(), nil, 0o600)) }

func (m mark) await() {
	until(func() bool {
		_, err := os.Stat(m.path())
		return err == nil
	})
}

// until polls, for as long as the job's watchdog allows.
func until(done func() bool) {
	for !done() {
		time.Sleep(2 * time.Millisecond)
	}
}

// A pattern fills buffers of any size. Its length is prime, so that a piece in
// the wrong place shows.
type pattern []byte

func newPattern(seed int) pattern {
	p := make(pattern, 65521)
	must(rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(p))
	return p
}

func (p pattern) fill(buf []byte) []byte {
	for rest := buf; len(rest) > 0; {
		rest = rest[copy(rest, p):]
	}
	return buf
}

func (p pattern) bytes(n int) []byte { return p.fill(make([]byte, n)) }

func (p pattern) verify(buf []byte) error {
	for at := 0; at < len(buf); at += len(p) {
		if n := min(len(p), len(buf)-at); !bytes.Equal(buf[at:at+n], p[:n]) {
			return fmt.Errorf("wrong bytes between offsets %d and %d of %d", at, at+n, len(buf))
		}
	}
	return nil
}

func recv(c *mpi.Comm, buf []byte, source, tag int) error {
	_, err := mpi.Recv(c, buf, source, tag)
	return err
}

// circulate passes a message of each size to the next rank, and checks the
// previous rank's.
func circulate(c *mpi.Comm, sizes ...int) error {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	mine, theirs := newPattern(c.Rank()), newPattern(previous)
	for _, size := range sizes {
		in := make([]byte, size)
		if _, err := mpi.Sendrecv(c, in, previous, 0, mine.bytes(size), next, 0); err != nil {
			return err
		}
		if err := theirs.verify(in); err != nil {
			return err
		}
	}
	return nil
}

// everyProtocol has a size for inline, eager and rendezvous messages.
var everyProtocol = []int{8, 2 * kib, mib}

// allPairs exchanges checked blocks between all pairs of ranks.
func allPairs(c *mpi.Comm, block int) error {
	out, in := make([]byte, block*c.Size()), make([]byte, block*c.Size())
	for rank := range c.Size() {
		out[rank*block], out[(rank+1)*block-1] = byte(c.Rank()), byte(rank)
	}
	if err := mpi.Alltoall(c, in, out); err != nil {
		return err
	}
	for rank := range c.Size() {
		if in[rank*block] != byte(rank) || in[(rank+1)*block-1] != byte(c.Rank()) {
			return fmt.Errorf("wrong block from rank %d", rank)
		}
	}
	return nil
}

// repeat calls f until it fails.
func repeat(f func() error) error {
	for {
		if err := f(); err != nil {
			return err
		}
	}
}

// blames returns nil if err is of the given kind and names the rank peer.
func blames(err, kind error, peer int) error {
	if p, ok := errors.AsType[*mpi.PeerError](err); ok && p.Peer == peer && errors.Is(err, kind) {
		return nil
	}
	return fmt.Errorf("want %q on account of rank %d, got: %w", kind.Error(), peer, err)
}
