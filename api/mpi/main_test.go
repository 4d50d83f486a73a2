package mpi_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// By default, and on every back end, these sizes take the protocol named.
const (
	inline     = 8
	eager      = 1000
	rendezvous = 270_000
)

var protocols = []int{inline, eager, rendezvous}

// scale chooses a count for the plain suite or the long one.
func scale(plain, full int) int {
	if long {
		return full
	}
	return plain
}

// eachRankCount runs body on jobs of several sizes.
func eachRankCount(t *testing.T, counts []int, body mpitest.Body) {
	for _, ranks := range counts {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) { mpitest.Run(t, ranks, body) })
	}
}

// ring returns the caller's neighbours.
func ring(c *mpi.Comm) (left, right int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}

func barrier(t *mpitest.T, c *mpi.Comm) { require.NoError(t, c.Barrier()) }

func dup(t *mpitest.T, c *mpi.Comm) *mpi.Comm {
	d, err := c.Dup()
	require.NoError(t, err)
	return d
}

func wait(t *mpitest.T, r mpi.Request) mpi.Status {
	s, err := r.Wait()
	require.NoError(t, err)
	return s
}

func requirePending(t *mpitest.T, r mpi.Request) {
	done, _, err := r.Test()
	require.NoError(t, err)
	require.False(t, done, "the request has completed")
}

// send, isend and recv move n bytes of the payload whose id is the tag.
func send(t *mpitest.T, c *mpi.Comm, n, dest, tag int) {
	require.NoError(t, mpi.Send(c, mpitest.Payload(n, tag), dest, tag))
}

func isend(c *mpi.Comm, n, dest, tag int) mpi.Request {
	return mpi.Isend(c, mpitest.Payload(n, tag), dest, tag)
}

func recv(t *mpitest.T, c *mpi.Comm, n, source, tag int) mpi.Status {
	buf := make([]byte, n)
	s, err := mpi.Recv(c, buf, source, tag)
	require.NoError(t, err)
	mpitest.RequirePayload(t, buf[:s.Count], n, s.Tag)
	return s
}

// probe waits until a message has arrived, which makes it an unexpected one.
func probe(t *mpitest.T, c *mpi.Comm, source, tag int) mpi.Status {
	s, err := mpi.Probe[byte](c, source, tag)
	require.NoError(t, err)
	return s
}

func requireNoMessage(t *mpitest.T, c *mpi.Comm) {
	found, s, err := mpi.Iprobe[byte](c, mpi.AnySource, mpi.AnyTag)
	require.NoError(t, err)
	require.False(t, found, "a stray message: %+v", s)
}

// requireWorks passes messages round c, and runs a collective on it.
func requireWorks(t *mpitest.T, c *mpi.Comm) {
	left, right := ring(c)
	for _, n := range protocols {
		r := isend(c, n, right, c.Rank())
		require.Equal(t, mpi.Status{Source: left, Tag: left, Count: n}, recv(t, c, n, left, mpi.AnyTag))
		wait(t, r)
	}
	ranks, err := mpi.AllreduceOne(c, 1, mpi.Sum)
	require.NoError(t, err)
	require.Equal(t, c.Size(), ranks)
}

func zeros(buf []byte) int { return bytes.Count(buf, []byte{0}) }

func requireZero(t *mpitest.T, buf []byte) {
	require.Equal(t, len(buf), zeros(buf), "bytes that are untouched")
}

// requireBlames checks that err has the given kind and names a rank of the world.
func requireBlames(t require.TestingT, err, kind error, peer int) {
	require.ErrorIs(t, err, kind)
	var p *mpi.PeerError
	require.ErrorAs(t, err, &p)
	require.Equal(t, peer, p.Peer, "%v", err)
	require.ErrorContains(t, err, fmt.Sprint("rank ", peer))
}

// errOf drops a call's first result.
func errOf[T any](_ T, err error) error { return err }

// errOf2 drops a call's first two results.
func errOf2[T, U any](_ T, _ U, err error) error { return err }
