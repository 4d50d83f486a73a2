//go:build linux

package loopback

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/mlx5"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// run tests a model, which checks that nothing is left open.
func run(node *mlx5test.Node, patience time.Duration) error {
	open := func(notify provider.Notify) (provider.Adapter, error) { return node.Open(mlx5.Open, notify) }
	return Run(open, provider.Route{Port: 1}, patience)
}

func TestSoundAdapterPasses(t *testing.T) {
	for _, o := range []mlx5test.Options{{}, {NoCombining: true}} {
		assert.NoError(t, run(mlx5test.New(t, o).NewNode(), time.Minute))
	}
}

func TestWrongBytesAreFound(t *testing.T) {
	for defect, want := range map[mlx5test.Defect]string{
		mlx5test.GarblesSends:  "an inline send left wrong bytes",
		mlx5test.GarblesWrites: "a write left wrong bytes",
		mlx5test.GarblesReads:  "a read left wrong bytes",
		mlx5test.SwapsAtomics:  "a fetch-and-add left wrong bytes",
		mlx5test.MissesWrap:    "an inline send left wrong bytes",
	} {
		assert.ErrorContains(t, run(mlx5test.New(t, mlx5test.Options{Defect: defect}).NewNode(), time.Minute), want)
	}
}

func TestSilenceEnds(t *testing.T) {
	for defect, want := range map[mlx5test.Defect]string{
		mlx5test.IgnoresDoorbells: "round 1 of 48: 7 completions have not come after 20ms",
		// On a busy machine the completions can be late as well.
		mlx5test.SendsNoEvents:  "round 1 of 48: (work completes, but no event|. completions have not come)",
		mlx5test.CountsNoEvents: "round [12] of 48: (work completes, but no event|. completions have not come)",
	} {
		assert.Regexp(t, want, run(mlx5test.New(t, mlx5test.Options{Defect: defect}).NewNode(), 20*time.Millisecond))
	}
}

func TestFailedRequestIsNamed(t *testing.T) {
	node := mlx5test.New(t, mlx5test.Options{}).NewNode()
	node.FailNext(0x15)
	assert.EqualError(t, run(node, time.Minute), "round 1 of 48: an inline send: the peer's adapter does not answer (completion status 12)")
}

func TestRefusedCommandLeavesNothing(t *testing.T) {
	for _, command := range []string{
		"get_context", "alloc_pd", "query_device", "query_port", "reg_mr",
		"create_comp_channel", "create_cq", "create_srq", "create_qp", "modify_qp",
	} {
		node := mlx5test.New(t, mlx5test.Options{}).NewNode()
		node.Refuse(command)
		assert.ErrorIs(t, run(node, time.Minute), unix.ENOMEM, command)
	}
}
