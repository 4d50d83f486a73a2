package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A program is what the launcher has made of a [Program].
type program struct {
	// Path is where the launcher has the executable. It is empty if each host must
	// find its own.
	Path    string
	Args    []string // From argument zero.
	Dir     string
	Environ []string

	// The rest is for a job on several hosts.
	Common   bool // It was found in PATH, so a host's own will do.
	Contents contents
	file     *os.File
}

// prepare finds the executables, or builds them in the scratch directory.
func (s *supervisor) prepare(programs []Program, spans bool) ([]program, error) {
	ready := make([]program, len(programs))
	for i, p := range programs {
		r, err := s.find(p.Command, i)
		if startStatus(err) == statusNotFound && (spans || p.Dir != "") && !errors.Is(err, errNoGo) {
			r, err = program{Args: p.Command}, nil
		}
		if err == nil && r.Path != "" && (spans || p.Dir != "") {
			r.Path, err = filepath.Abs(r.Path)
		}
		if err == nil && r.Path != "" && spans {
			r.file, r.Contents, err = openContents(r.Path)
		}
		if err == nil && p.Dir != "" {
			r.Dir, err = filepath.Abs(p.Dir)
		}
		if err != nil {
			return nil, err
		}
		r.Environ = p.Environ
		ready[i] = r
	}
	return ready, nil
}

func (s *supervisor) find(command []string, index int) (program, error) {
	name := command[0]
	path, err := exec.LookPath(name)
	common := err == nil && !strings.Contains(name, "/")
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, exec.ErrDot) {
		if _, statErr := os.Stat(name); statErr == nil {
			path, err = exec.LookPath("./" + name)
		}
	}
	bin := filepath.Join(s.scratch, "bin"+strconv.Itoa(index)) + "/"
	switch {
	case strings.HasSuffix(name, ".go"):
		files := 1
		for files < len(command) && strings.HasSuffix(command[files], ".go") {
			files++
		}
		return s.build(bin, ".", command[:files], name, command[files:])
	case err == nil:
		return program{Path: path, Args: command, Common: common}, nil
	case errors.Is(err, syscall.EISDIR):
		return s.build(bin, name, []string{"."}, name, command[1:])
	case errors.Is(err, fs.ErrNotExist) && isImportPath(name):
		return s.build(bin, ".", []string{name}, name, command[1:])
	}
	return program{}, err
}

// locate describes a rank of the program on this host.
func (p *program) locate() (c child, err error) {
	c = child{path: p.Path, args: p.Args, dir: p.Dir}
	if p.Dir != "" {
		if _, err := os.Stat(p.Dir + "/"); err != nil {
			return c, fmt.Errorf("working directory %s: %v", p.Dir, errors.Unwrap(err)) //nolint:errorlint // Its kind says nothing of the program.
		}
		c.environ = []string{"PWD=" + p.Dir}
	}
	if name := p.Args[0]; c.path == "" {
		if strings.Contains(name, "/") && !filepath.IsAbs(name) && p.Dir != "" {
			name = p.Dir + "/" + name
		}
		c.path, err = exec.LookPath(name)
	}
	return c, err
}

func isImportPath(name string) bool {
	return strings.Contains(name, "/") && !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, ".")
}

var errNoGo = errors.New("building it as a Go package needs the go command")

// build runs the go command in dir, with its result in bin and all its temporary
// files in the scratch directory.
func (s *supervisor) build(bin, dir string, targets []string, name string, args []string) (program, error) {
	tool, err := exec.LookPath("go")
	if err != nil {
		return program{}, fmt.Errorf("%s is no executable, and %w: %w", name, errNoGo, err)
	}
	if err := os.Mkdir(s.scratch, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return program{}, fmt.Errorf("building %s: %v", name, err) //nolint:errorlint // Its kind says nothing of the program.
	}
	command := slices.Concat([]string{"go", "build", "-C", dir, "-buildvcs=false", "-o", bin, "--"}, targets)
	environ := override(os.Environ(), "GOTMPDIR="+s.scratch, "TMPDIR="+s.scratch)
	built := false
	compiler := child{path: tool, args: command, environ: environ, files: []*os.File{s.null, os.Stderr, os.Stderr}}
	err = s.spawn(compiler, func(ws syscall.WaitStatus) { built = ws == 0 })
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
	return program{Path: bin + files[0].Name(), Args: append([]string{files[0].Name()}, args...)}, nil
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
