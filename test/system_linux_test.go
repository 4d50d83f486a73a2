package test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/systest"
)

// confine changes its own surroundings, and then becomes another command.
var confine = defineMain("confine", func(args []string) {
	runtime.LockOSThread()
	switch args[0] {
	case "small-shm":
		check(unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=1m"))
	case "watched-shm":
		check(unix.Mount(os.TempDir(), "/dev/shm", "", unix.MS_BIND, ""))
	case "no-bpf":
		refuse(unix.SYS_BPF)
	case "no-copy":
		refuse(unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV)
	case "no-memfd":
		refuse(unix.SYS_MEMFD_CREATE)
	case "two-cpus":
		var all, two unix.CPUSet
		check(unix.SchedGetaffinity(0, &all))
		for cpu := 0; two.Count() < min(2, all.Count()); cpu++ {
			if all.IsSet(cpu) {
				two.Set(cpu)
			}
		}
		check(unix.SchedSetaffinity(0, &two))
	}
	check(unix.Exec(args[1], args[1:], os.Environ()))
})

func (j *job) confined(how string) *job {
	j.Path, j.Args = self, append([]string{self, confine, how, j.Path}, j.Args[1:]...)
	return j
}

// withPrivateShm gives the job a mount namespace with a /dev/shm of its own: a
// "small-shm" of 1 MiB, or a "watched-shm" that it must leave empty.
func (j *job) withPrivateShm(kind string) *job {
	attr := j.SysProcAttr
	attr.Unshareflags = unix.CLONE_NEWNS
	if os.Getuid() != 0 {
		attr.Cloneflags = unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	return j.confined(kind)
}

func needPrivateShm(t *testing.T) {
	t.Helper()
	if err := command(t, "true").withPrivateShm("small-shm").Run(); err != nil {
		systest.Need(t, fmt.Errorf("cannot mount in a private namespace: %w", err))
	}
}

// refuse makes system calls fail with EPERM in all of this process's threads, as
// a container's seccomp profile does.
func refuse(calls ...uint32) {
	const loadNumber, jumpIfEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	filter := []unix.SockFilter{{Code: loadNumber}}
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: jumpIfEqual, K: call, Jf: 1},
			unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	check(installFilter(append(filter, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})))
	for _, call := range calls {
		if _, _, errno := unix.Syscall6(uintptr(call), 0, 0, 0, 0, 0, 0); errno != unix.EPERM {
			panic(fmt.Sprintf("the filter lets system call %d through", call))
		}
	}
}

var probeSeccomp = defineMain("probe-seccomp", func([]string) { refuse(unix.SYS_MEMFD_CREATE) })

func needSeccomp(t *testing.T) {
	t.Helper()
	if j := command(t, self, probeSeccomp); j.Run() != nil {
		systest.Need(t, errors.New("cannot install a seccomp filter: "+j.out.String()))
	}
}

// cpuTime is what this process has used.
func cpuTime() time.Duration {
	var usage unix.Rusage
	check(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// awaitIdle returns nil after a second in which this process used under 1% of a
// core. The first few may hold the end of earlier work.
func awaitIdle() error {
	var used time.Duration
	for range 10 {
		before := cpuTime()
		time.Sleep(time.Second)
		if used = cpuTime() - before; used < time.Second/100 {
			return nil
		}
	}
	return fmt.Errorf("an idle rank uses %v of CPU time per second", used)
}

// statusField returns the first word of a field of a status file in /proc.
func statusField(path, name string) string {
	text, _ := os.ReadFile(path) // A thread may have exited.
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	return append(strings.Fields(rest), "")[0]
}

func residentBytes() int { return number(statusField("/proc/self/status", "VmRSS")) * kib }
func threads() int       { return number(statusField("/proc/self/status", "Threads")) }

// ownBytes returns the process's memory apart from files. A page that ranks share, such
// as one of a board, is resident in each of them, and here counts once among them all.
func ownBytes() int {
	const rollup = "/proc/self/smaps_rollup"
	return (number(statusField(rollup, "Pss_Anon")) + number(statusField(rollup, "Pss_Shmem"))) * kib
}
