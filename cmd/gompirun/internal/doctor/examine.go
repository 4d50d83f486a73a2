package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/bootstrap"
	"github.com/gompi/gompi/internal/hostnet"
	"github.com/gompi/gompi/internal/hosts"
	"github.com/gompi/gompi/internal/launch"
	"github.com/gompi/gompi/internal/noise/watch"
	"github.com/gompi/gompi/internal/settings"
	"github.com/gompi/gompi/transport/verbs"
)

// An examination fills a report.
type examination struct {
	report
	self string // This program.
	// variables holds the settings that are set and sound, and settings what they make.
	settings  settings.Settings
	variables []string
}

func (v visit) examine(self string) *report {
	var system unix.Utsname
	_ = unix.Uname(&system) // It is only for the title.
	e := &examination{self: self}
	e.title = fmt.Sprintf("host %s: %s %s, %s", v.host, runtime.GOOS, unix.ByteSliceToString(system.Release[:]), runtime.GOARCH)
	e.launcher()
	e.good("CPUs", launch.DescribeCPUs(v.ranks, v.bind))
	e.readSettings()
	e.sharedMemory()
	e.tcp()
	e.rdma()
	if err := watch.Probe(); err != nil {
		e.note("-noise", "gives the run-queue delay alone: "+err.Error())
	} else {
		e.good("-noise", "can name the processes that take a rank's cores")
	}
	return &e.report
}

func (e *examination) launcher() {
	text := cmp.Or(bootstrap.DetectLauncher(os.Environ()), "none, so a program started here without gompirun is a job of one rank")
	if hosts.InSlurm(os.Getenv) {
		text += "\nin Slurm's job " + os.Getenv("SLURM_JOB_ID")
	}
	e.good("launcher", text)
}

func (e *examination) readSettings() {
	environ := os.Environ()
	for _, warning := range settings.Warnings(environ) {
		e.problem("settings", warning, "correct the name, or unset it")
	}
	var lines []string
	for _, v := range settings.InForce(environ) {
		entry := v.Name + "=" + v.Value
		if _, err := settings.Load([]string{entry}); err != nil {
			e.problem("settings", err.Error(), "correct the value, or unset it")
			continue
		}
		if v.Set {
			e.variables, entry = append(e.variables, entry), entry+" (set)"
		}
		lines = append(lines, entry)
	}
	e.settings, _ = settings.Load(e.variables) // Each is sound.
	e.good("settings", strings.Join(lines, "\n"))
}

// allows reports whether the settings let a job use a transport.
func (e *examination) allows(transport string) bool {
	return e.settings.Transports == nil || slices.Contains(e.settings.Transports, transport)
}

// try reports on a trial of a transport, and returns what that printed.
func (e *examination) try(transport, fix string) (output string, ok bool) {
	output, err := runTrial(e.self, transport, e.variables)
	switch {
	case err == nil && e.allows(transport):
		e.good(transport, "works between two processes")
	case err == nil:
		e.note(transport, "works, but "+settings.TransportVariable+" leaves it out")
	case e.allows(transport):
		e.problem(transport, err.Error(), fix)
	default:
		e.note(transport, "fails, and "+settings.TransportVariable+" leaves it out: "+err.Error())
	}
	return output, err == nil
}

// absent reports a transport that the host lacks, which matters if it is asked for by name.
func (e *examination) absent(transport, why, fix string) {
	if slices.Contains(e.settings.Transports, transport) {
		e.problem(transport, why, fix+"take "+transport+" out of "+settings.TransportVariable)
	} else {
		e.note(transport, why)
	}
}

func (e *examination) sharedMemory() {
	if runtime.GOOS != "linux" {
		e.absent("shm", "needs Linux", "")
		return
	}
	refusal, ok := e.try("shm", "allow memfd_create and Unix sockets in the container's seccomp profile; ranks of one host use TCP meanwhile")
	const subject, cost = "cross-process copy", ", so large messages are copied twice"
	switch {
	case !ok:
	case !e.settings.SingleCopy:
		e.note(subject, "GOMPI_SHM_SINGLE_COPY turns it off"+cost)
	case refusal == "":
		e.good(subject, "works")
	default:
		fix := "allow process_vm_readv and process_vm_writev in the container's seccomp profile, or give it CAP_SYS_PTRACE"
		if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) >= "2" {
			fix = "set the sysctl kernel.yama.ptrace_scope to 1"
		}
		e.problem(subject, "is refused ("+refusal+")"+cost, fix+"; or send from mpi.Alloc memory, and set GOMPI_SHM_SINGLE_COPY=0")
	}
}

func (e *examination) tcp() {
	e.try("tcp", "bring the loopback interface up, and let connections to it through the firewall")
	switch addresses, err := hostnet.Addresses(e.settings.TCPInterface); {
	case err == nil:
		e.good("addresses", "offered to other hosts: "+strings.Trim(fmt.Sprint(addresses), "[]"))
	case e.settings.TCPInterface == "":
		e.note("addresses", err.Error())
	default:
		e.problem("addresses", err.Error(), "name one of those, or unset the variable")
	}
}

func (e *examination) rdma() {
	active := false
	for _, p := range verbs.Ports() {
		e.port(p)
		active = active || p.Active
	}
	if active {
		e.try("verbs", "choose a port that passes its self-test with GOMPI_VERBS_DEVICE, or use -transport shm,tcp")
	} else {
		e.absent("verbs", verbs.ErrNoDevice.Error(), "load the adapter's driver, and check its cable and subnet manager; or ")
	}
	var limit unix.Rlimit
	switch err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); {
	case err != nil || limit.Cur >= math.MaxInt64:
		e.good("locked memory", "unlimited")
	case !active || !e.allows("verbs"):
		e.good("locked memory", fmt.Sprintf("%d KiB, which only verbs would need", limit.Cur>>10))
	case limit.Cur >= ampleLocked:
		e.good("locked memory", fmt.Sprintf("%d KiB", limit.Cur>>10))
	default:
		e.problem("locked memory", fmt.Sprintf("%d KiB, so verbs copies large messages through small buffers, or cannot open", limit.Cur>>10),
			"ulimit -l unlimited; for good, memlock in limits.conf, or LimitMEMLOCK=infinity for sshd or slurmd")
	}
}

// ampleLocked is the limit at which the verbs back end's budgets reach their ceilings.
const ampleLocked = 4 << 30

// port reports a port's self-test under each provider. One that passes is enough.
func (e *examination) port(p verbs.Port) {
	subject := "port " + p.Name
	if !p.Active {
		e.note(subject, p.Description)
		return
	}
	lines, passed := []string{p.Description}, false
	for _, provider := range []string{verbs.Native, verbs.Ibverbs} {
		verdicts, err := verbs.SelfTest(verbs.Options{Device: p.Name, GIDIndex: e.settings.Verbs.GIDIndex, Provider: provider})
		if err == nil {
			err = verdicts[0].Err
		}
		var outcome string
		switch {
		case errors.Is(err, verbs.ErrNotBuilt):
			outcome = "not tried; that takes a gompirun built with -tags ibverbs"
		case err != nil:
			outcome = err.Error()
		default:
			outcome, passed = "the self-test passes on "+verdicts[0].Port, true
			if provider == verbs.Native && p.NativeOnRequest {
				outcome += "; a job uses it only with -transport shm,verbs"
			}
		}
		lines = append(lines, provider+": "+outcome)
	}
	switch text := strings.Join(lines, "\n"); {
	case passed:
		e.good(subject, text)
	case !e.allows("verbs"):
		e.note(subject, text)
	default:
		e.problem(subject, text, "do as the error says; else check GOMPI_VERBS_GID_INDEX, and access to /dev/infiniband")
	}
}
