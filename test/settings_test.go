package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gompi/gompi/api/mpi"
)

// nameTransport uses every protocol on two communicators, and says over what.
var nameTransport = defineMain("name-transport", func([]string) {
	env, err := mpi.Init()
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	for _, c := range []*mpi.Comm{env.World(), must(env.World().Dup())} {
		check(circulate(c, everyProtocol...))
		check(allPairs(c, 100*kib))
	}
	fmt.Println("over", env.Engine().Transport(0))
	check(env.Close())
})

func over(transport string, ranks int) []string {
	return slices.Repeat([]string{"over " + transport}, ranks)
}

// launchWith runs shell text in each rank first, behind gompirun's back.
func launchWith(t *testing.T, ranks int, transport, text string) *job {
	return gompirun(t, ranks, transport, "sh", "-c", text+`; exec "$@"`, "sh", self, nameTransport)
}

func TestChoiceOfTransport(t *testing.T) {
	best := transports()[0]
	assert.Equal(t, over(best, 3), launchWith(t, 3, "auto", "unset GOMPI_TRANSPORT").succeed())
	assert.Equal(t, over(best, 3), launch(t, 3, "auto", nameTransport).succeed())
	eachTransport(t, func(t *testing.T, transport string) {
		assert.Equal(t, over(transport, 3), launch(t, 3, transport, nameTransport).succeed())
	})
}

func TestRanksDisagreeOnTransport(t *testing.T) {
	j := launchWith(t, 3, "tcp", `[ $GOMPI_RANK != 1 ] || GOMPI_TRANSPORT=shm`)
	assert.Equal(t, 1, j.run())
	assert.Regexp(t, `^\[rank \d: .*transport .*shm`, j.out.after("gompirun: "))
	assert.Empty(t, j.out.after("over "))
}

func TestExtremeSettings(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport string) {
		for _, setting := range []string{
			"GOMPI_EAGER_LIMIT=0", "GOMPI_EAGER_LIMIT=64K", "GOMPI_INLINE_LIMIT=0", "GOMPI_UNEXPECTED_BUDGET=0",
			"GOMPI_PACKETS=8", "GOMPI_SPIN=0", "GOMPI_DEVICES=64", "GOMAXPROCS=1",
			// Each rank has its own.
			"GOMPI_DEVICES=$((GOMPI_RANK + 1))", "GOMPI_EAGER_LIMIT=$((GOMPI_RANK * 20000))",
			"GOMPI_INLINE_LIMIT=$((GOMPI_RANK * 4))", "GOMPI_UNEXPECTED_BUDGET=$((GOMPI_RANK * 10000))",
			"GOMPI_SHM_SINGLE_COPY=$((GOMPI_RANK % 2))",
		} {
			assert.Equal(t, over(transport, 4), launchWith(t, 4, transport, "export "+setting).succeed(), setting)
		}
	})
}

func TestBadSetting(t *testing.T) {
	for _, setting := range []string{
		"GOMPI_TRANSPORT=udp", "GOMPI_DEVICES=-1", "GOMPI_INLINE_LIMIT=big", "GOMPI_EAGER_LIMIT=1G",
		"GOMPI_UNEXPECTED_BUDGET=-5", "GOMPI_PACKETS=1", "GOMPI_SPIN=5", "GOMPI_SHM_SINGLE_COPY=maybe",
	} {
		name, value, _ := strings.Cut(setting, "=")
		want := fmt.Sprintf("%s=%q: want ", name, value)

		alone := command(t, self, nameTransport).with(setting)
		assert.Equal(t, 1, alone.run())
		assert.Contains(t, alone.out.String(), want)

		j := launchWith(t, 3, "auto", `[ $GOMPI_RANK != 1 ] || export `+setting)
		assert.Equal(t, 1, j.run())
		assert.Len(t, j.out.after("gompirun: rank 1: "+want), 1)
		assert.Empty(t, j.out.after("over "))
	}
}

func TestUnknownSettingWarnsOnce(t *testing.T) {
	for _, j := range []*job{command(t, self, nameTransport), launch(t, 4, "auto", nameTransport)} {
		j.with("GOMPI_EAGERLIMIT=1").succeed()
		assert.Regexp(t, `^\[(run)?: unknown variable GOMPI_EAGERLIMIT is ignored; did you mean GOMPI_EAGER_LIMIT\?\]$`, j.out.after("gompi"))
	}
}

var printSize = define("print-size", func(world *mpi.Comm, _ []string) error {
	fmt.Println("rank", world.Rank(), "of", world.Size())
	return circulate(world, everyProtocol...)
})

func TestAnotherLauncher(t *testing.T) {
	assert.Equal(t, []string{"rank 0 of 1"}, command(t, self, printSize).succeed())
	for _, variables := range [][]string{
		{"PMI_SIZE=4", "PMI_RANK=0"},
		{"OMPI_COMM_WORLD_SIZE=4", "OMPI_COMM_WORLD_RANK=0"},
		{"PMIX_RANK=0"},
		{"SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0"},
		{"WORLD_SIZE=4", "RANK=0"},
	} {
		j := command(t, self, printSize).with(variables...)
		assert.Equal(t, 1, j.run())
		assert.Regexp(t, `^gompi: .*`+variables[0]+`.*gompirun -n N.*\n$`, j.out.String())

		// Inside that launcher's job, gompirun starts its own.
		assert.ElementsMatch(t, []string{"rank 0 of 2", "rank 1 of 2"}, launch(t, 2, "auto", printSize).with(variables...).succeed())
	}
}
