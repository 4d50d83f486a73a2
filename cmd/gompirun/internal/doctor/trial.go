package doctor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"

	"github.com/gompi/gompi/api/mpi"
)

// runTrial runs a job of two ranks on this host, over one transport and with those of the
// variables that choose hardware. It returns what the ranks print, or why they failed.
func runTrial(self, transport string, variables []string) (string, error) {
	cmd := exec.Command(self, "-host", "localhost:2", "-transport", transport, "-timeout", patience.String(), "-x", trialVariable+"=1", self)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GOMPI_") })
	for _, entry := range variables {
		if strings.HasPrefix(entry, "GOMPI_VERBS_") || strings.HasPrefix(entry, "GOMPI_SHM_") {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(cmp.Or(firstCause(string(failure.Stderr)), err.Error()))
	}
	return string(output), err
}

// firstCause returns what gompirun has said of a failed job.
func firstCause(stderr string) string {
	_, cause, _ := strings.Cut("\n"+stderr, "\ngompirun: ")
	cause, _, _ = strings.Cut(cause, "\n")
	return cause
}

// trial is a rank of that job. Over shm, rank 0 prints why it cannot read the other's
// memory, if so.
func trial(world *mpi.Comm) error {
	if err := circulate(world); err != nil || world.Channel().Engine().Transport(1-world.Rank()) != "shm" {
		return err
	}
	other := ownSpecimen()
	if err := mpi.Bcast(world, mpi.One(&other), 1); err != nil {
		return err
	}
	if world.Rank() == 0 {
		if err := other.read(); err != nil {
			fmt.Print(err)
		}
	}
	return world.Barrier()
}

// circulate passes a message of each protocol to the next rank, and checks the previous one's.
func circulate(c *mpi.Comm) error {
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	for _, size := range []int{8, 4 << 10, 1 << 20} {
		in := make([]byte, size)
		if _, err := mpi.Sendrecv(c, in, previous, 0, pattern(c.Rank(), size), next, 0); err != nil {
			return err
		}
		if !bytes.Equal(in, pattern(previous, size)) {
			return fmt.Errorf("a message of %d bytes from rank %d has arrived damaged", size, previous)
		}
	}
	return nil
}

// pattern has a prime period, so that a piece in the wrong place shows.
func pattern(rank, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte((rank + i) % 251)
	}
	return b
}

// A specimen is a byte of some process's memory.
type specimen struct {
	pid     int
	address uintptr
}

var specimenByte byte

func ownSpecimen() specimen { return specimen{os.Getpid(), reflect.ValueOf(&specimenByte).Pointer()} }
