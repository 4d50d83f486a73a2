// Gompirun starts the ranks of a gompi job.
//
// Usage:
//
//	gompirun [flags] PROGRAM [arguments] [: [flags] PROGRAM [arguments]]...
//	gompirun [flags] -doctor
//
// PROGRAM is an executable, or a Go package that gompirun builds once. Run
// gompirun -h for the flags, and see docs/gompirun.md for the rest.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/gompi/gompi/cmd/gompirun/internal/doctor"
	"github.com/gompi/gompi/internal/launch"
	"github.com/gompi/gompi/internal/noise/watch"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if status, ok := launch.Resume(); ok {
		return status
	}
	if status, ok := doctor.Resume(); ok {
		return status
	}
	if watch.Help() {
		return 0
	}
	cfg, err := parseCommandLine(args)
	switch {
	case errors.Is(err, errHelp):
		fmt.Print(usage)
	case errors.Is(err, errVersion):
		fmt.Printf("gompirun %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	case err != nil:
		launch.Complain(err.Error() + "\nRun 'gompirun -h' for usage.")
		return launch.StatusUsage
	case cfg.Programs[0].Command == nil:
		return doctor.Run(cfg)
	default:
		return launch.Run(cfg)
	}
	return 0
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
