package rpc_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/api/rpc"
	"github.com/gompi/gompi/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var background = context.Background()

// start starts n, and returns a function that closes it.
func start(t *mpitest.T, n *rpc.Node) (closeNode func()) {
	require.NoError(t, n.Start())
	return func() { require.NoError(t, n.Close()) }
}

func next(c *mpi.Comm) int { return (c.Rank() + 1) % c.Size() }

func echo[T any](_ context.Context, v T) (T, error) { return v, nil }

// action makes a handler with no result.
func action[A any](f func(context.Context, A) error) func(context.Context, A) (rpc.None, error) {
	return func(ctx context.Context, a A) (rpc.None, error) { return rpc.None{}, f(ctx, a) }
}

func total(t *mpitest.T, c *mpi.Comm, mine int64) int64 {
	sum, err := mpi.AllreduceOne(c, mine, mpi.Sum)
	require.NoError(t, err)
	return sum
}

// few chooses back ends for tests that make many calls.
func few(b mpitest.Backend) bool {
	return b.Name == "inproc-faults" || b.Name == "shm" || b.Name == "tcp" || b.Transport == "verbs"
}
