//go:build linux

package verbs_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/api/mpi"
	"github.com/gompi/gompi/transport/verbs"
)

func TestModelRunsAJob(t *testing.T) {
	require.NoError(t, mpi.Run(3, func(c *mpi.Comm) error {
		for _, n := range []int{1, 20, 1000, 100_000} {
			sum := slices.Repeat([]int{n << c.Rank()}, n)
			if err := mpi.Allreduce(c, sum, sum, mpi.Sum); err != nil {
				return err
			}
			if !slices.Equal(sum, slices.Repeat([]int{7 * n}, n)) {
				return fmt.Errorf("wrong sums of %d elements", n)
			}
		}
		return nil
	}, mpi.WithBackend(verbs.ModelBackend(t))))
}
