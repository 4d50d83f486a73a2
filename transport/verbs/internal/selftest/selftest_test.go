//go:build linux

package selftest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/transport/verbs/internal/mlx5"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5/model"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// run tests a model, which checks that nothing is left open.
func run(node *model.Node, patience time.Duration) error {
	open := func(notify provider.Notify) (provider.Adapter, error) { return node.Open(mlx5.Open, notify) }
	return Run(open, provider.Route{Port: 1}, patience)
}

func TestSoundAdapterPasses(t *testing.T) {
	for _, o := range []model.Options{{}, {NoCombining: true}} {
		assert.NoError(t, run(model.New(t, o).NewNode(), time.Minute))
	}
}

func TestWrongBytesAreFound(t *testing.T) {
	for defect, want := range map[model.Defect]string{
		model.GarblesSends:  "an inline send left wrong bytes",
		model.GarblesWrites: "a write left wrong bytes",
		model.GarblesReads:  "a read left wrong bytes",
		model.SwapsAtomics:  "a fetch-and-add left wrong bytes",
		model.MissesWrap:    "an inline send left wrong bytes",
	} {
		assert.ErrorContains(t, run(model.New(t, model.Options{Defect: defect}).NewNode(), time.Minute), want)
	}
}

func TestSilenceEnds(t *testing.T) {
	for defect, want := range map[model.Defect]string{
		model.IgnoresDoorbells: "round 1 of 48: 7 completions have not come after 20ms",
		// On a busy machine the completions can be late as well.
		model.SendsNoEvents:  "round 1 of 48: (work completes, but no event|. completions have not come)",
		model.CountsNoEvents: "round [12] of 48: (work completes, but no event|. completions have not come)",
	} {
		assert.Regexp(t, want, run(model.New(t, model.Options{Defect: defect}).NewNode(), 20*time.Millisecond))
	}
}

func TestFailedRequestIsNamed(t *testing.T) {
	node := model.New(t, model.Options{}).NewNode()
	node.FailNext(0x15)
	assert.EqualError(t, run(node, time.Minute), "round 1 of 48: an inline send: the peer's adapter does not answer (completion status 12)")
}

func TestRefusedCommandLeavesNothing(t *testing.T) {
	for _, command := range []string{
		"get_context", "alloc_pd", "query_device", "query_port", "reg_mr",
		"create_comp_channel", "create_cq", "create_srq", "create_qp", "modify_qp",
	} {
		node := model.New(t, model.Options{}).NewNode()
		node.Refuse(command)
		assert.ErrorIs(t, run(node, time.Minute), unix.ENOMEM, command)
	}
}
