package launch

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Darwin can neither adopt orphans nor signal a parent's death.
func adoptOrphans()                      {}
func dieWithParent(*syscall.SysProcAttr) {}

func Executable() (string, error) { return os.Executable() }

func unlinkedFile(string) (*os.File, string, error) { return nil, "", errors.ErrUnsupported }

// processTree maps processes to their children.
func processTree() map[int][]int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	children := map[int][]int{}
	for i := range all {
		parent := int(all[i].Eproc.Ppid)
		children[parent] = append(children[parent], int(all[i].Proc.P_pid))
	}
	return children
}
