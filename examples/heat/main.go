// Heat lets heat spread over a square plate, and writes a picture of it.
//
//	gompirun -n 4 ./examples/heat [-size 256] [-steps 2000] [-o heat.png]
//
// The ranks form a grid, and each holds one tile of the plate inside a halo of its
// neighbours' cells. Layouts describe the edges that they exchange, and the tiles
// that rank 0 collects, so the program packs nothing itself.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"

	"github.com/gompi/gompi/api/mpi"
)

const maxSize = 1 << 14

func main() {
	size := flag.Int("size", 256, "`cells` along each side of the plate")
	steps := flag.Int("steps", 2000, "`number` of time steps")
	path := flag.String("o", "heat.png", "the `file` to write")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if flag.NArg() > 0 {
			return fmt.Errorf("unexpected argument %q: name the output with -o", flag.Arg(0))
		}
		return run(world, *size, *steps, *path)
	})
}

func run(world *mpi.Comm, size, steps int, path string) error {
	if size > maxSize || steps < 0 {
		return fmt.Errorf("-size must be at most %d, and -steps at least 0", maxSize)
	}
	plate, err := simulate(world, size, steps)
	if err != nil || world.Rank() != 0 {
		return err
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture(plate, size)); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

// picture shows temperatures from 0 to 1 as black, red, yellow and white.
func picture(plate []float64, size int) image.Image {
	img := image.NewRGBA(image.Rect(0, 0, size, size))
	for i, t := range plate {
		glow := func(from float64) uint8 { return uint8(255 * min(max(3*t-from, 0), 1)) }
		img.SetRGBA(i%size, i/size, color.RGBA{glow(0), glow(1), glow(2), 255})
	}
	return img
}
