// Continuations smooths a ring of cells that is cut into zones of unequal size. A
// zone's next step is a callback, released by the arrival of its two halo cells, so
// zones run ahead as far as their data allows, and no goroutine waits for a message.
// The result is checked against a serial run, bit for bit.
//
//	gompirun -n 4 ./examples/continuations
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/gompi/gompi/api/mpi"
)

func main() {
	zones := flag.Int("zones", 32, "number of zones, which the ranks take in turn")
	steps := flag.Int("steps", 1000, "number of steps")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, *zones, *steps, os.Stdout) })
}

// start returns the index of a zone's first cell. Each zone is longer than the last.
func start(zone int) int { return 8 * zone * (zone + 1) }

func initial(from, to int) []float64 {
	cells := make([]float64, 1+to-from+1) // With a halo cell at each end.
	for i := from; i < to; i++ {
		cells[1+i-from] = math.Sin(float64(i * i))
	}
	return cells
}

// smooth advances the cells between the halo cells by one step.
func smooth(cells []float64) {
	left := cells[0]
	for i := 1; i < len(cells)-1; i++ {
		left, cells[i] = cells[i], (left+cells[i]+cells[i+1])/3
	}
}

// A zone is a task that runs once per step.
type zone struct {
	group *mpi.Continuations
	cells []float64
	// halo receives the two halo cells, and sends the two outer ones.
	halo  [4]*mpi.Persistent
	steps int
}

func newZone(world *mpi.Comm, group *mpi.Continuations, id, zones, steps int) *zone {
	cells := initial(start(id), start(id+1))
	last, left, right := len(cells)-1, (id+zones-1)%zones, (id+1)%zones
	// A tag names the zone that receives, and its side.
	return &zone{group: group, cells: cells, steps: steps, halo: [4]*mpi.Persistent{
		mpi.RecvInit(world, cells[:1], left%world.Size(), 2*id),
		mpi.RecvInit(world, cells[last:], right%world.Size(), 2*id+1),
		mpi.SendInit(world, cells[1:2], left%world.Size(), 2*left+1),
		mpi.SendInit(world, cells[last-1:last], right%world.Size(), 2*right),
	}}
}

// exchange has step run once the halo has been exchanged.
func (z *zone) exchange() {
	if z.steps > 0 {
		z.group.Attach(z.step, z.halo[0].Start(), z.halo[1].Start(), z.halo[2].Start(), z.halo[3].Start())
	}
}

func (z *zone) step(_ []mpi.Status, err error) error {
	if err == nil {
		smooth(z.cells)
		z.steps--
		z.exchange()
	}
	return err
}

func run(world *mpi.Comm, zones, steps int, out io.Writer) error {
	if zones < 1 || steps < 0 {
		return fmt.Errorf("cannot take %d steps on %d zones", steps, zones)
	}
	group, err := world.NewContinuations(mpi.ContinuationOptions{})
	if err != nil {
		return err
	}
	own := map[int]*zone{}
	for id := world.Rank(); id < zones; id += world.Size() {
		own[id] = newZone(world, group, id, zones, steps)
		own[id].exchange()
	}
	if err := group.Wait(); err != nil {
		return err
	}

	// Each cell is zero on all ranks but one.
	result := make([]float64, start(zones))
	for id, z := range own {
		copy(result[start(id):start(id+1)], z.cells[1:])
	}
	if err := mpi.Reduce(world, result, result, mpi.Sum, 0); err != nil || world.Rank() != 0 {
		return err
	}
	if !slices.Equal(result, serial(len(result), steps)) {
		return errors.New("the result differs from the serial one")
	}
	_, err = fmt.Fprintf(out, "%d steps on %d zones equal the serial result\n", steps, zones)
	return err
}

func serial(n, steps int) []float64 {
	cells := initial(0, n)
	for range steps {
		cells[0], cells[n+1] = cells[n], cells[1]
		smooth(cells)
	}
	return cells[1 : n+1]
}
