package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A program is ready to run.
type program struct {
	path string
	args []string // From argument zero.
}

// prepare finds the job's executable, or builds it in the scratch directory.
func (s *supervisor) prepare() (program, error) {
	name, args := s.Command[0], s.Command[1:]
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, exec.ErrDot) {
		if _, statErr := os.Stat(name); statErr == nil {
			path, err = exec.LookPath("./" + name)
		}
	}
	switch {
	case strings.HasSuffix(name, ".go"):
		files := 1
		for files < len(s.Command) && strings.HasSuffix(s.Command[files], ".go") {
			files++
		}
		return s.build(".", s.Command[:files], s.Command[files:])
	case err == nil:
		return program{path, s.Command}, nil
	case errors.Is(err, syscall.EISDIR):
		return s.build(name, []string{"."}, args)
	case errors.Is(err, fs.ErrNotExist) && isImportPath(name):
		return s.build(".", []string{name}, args)
	}
	return program{}, err
}

func isImportPath(name string) bool {
	return strings.Contains(name, "/") && !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, ".")
}

// build runs the go command in dir, with all its temporary files in the scratch
// directory.
func (s *supervisor) build(dir string, targets, args []string) (program, error) {
	name := s.Command[0]
	tool, err := exec.LookPath("go")
	if err != nil {
		return program{}, fmt.Errorf("%s is no executable, and building it as a Go package needs the go command: %w", name, err)
	}
	if err := os.Mkdir(s.scratch, 0o700); err != nil {
		return program{}, fmt.Errorf("building %s: %v", name, err) //nolint:errorlint // Its kind says nothing of the program.
	}
	bin := filepath.Join(s.scratch, "bin") + "/"
	command := slices.Concat([]string{"go", "build", "-C", dir, "-buildvcs=false", "-o", bin, "--"}, targets)
	environ := override(os.Environ(), "GOTMPDIR="+s.scratch, "TMPDIR="+s.scratch)
	built := false
	err = s.spawn(program{tool, command}, environ, []uintptr{s.null.Fd(), 2, 2}, func(ws syscall.WaitStatus) { built = ws == 0 })
	if err != nil {
		return program{}, err
	}
	s.await(s.server.Failed(), s.childrenEnded)
	killAll(s.ended, s.processes)
	if !built {
		return program{}, fmt.Errorf("%s is no executable, and does not build as a Go package", name)
	}
	files, _ := os.ReadDir(bin)
	if len(files) != 1 {
		return program{}, fmt.Errorf("%s names %d main packages, not one", name, len(files))
	}
	return program{bin + files[0].Name(), append([]string{files[0].Name()}, args...)}, nil
}

// startStatus is the exit status for a program that did not start.
func startStatus(err error) int {
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return statusNotFound
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return statusCannotRun
	}
	return statusFailure
}
