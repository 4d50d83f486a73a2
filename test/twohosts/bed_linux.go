package twohosts

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/systest"
)

// Watchdog is how long anything on a bed may take before it counts as hung.
const Watchdog = 2 * time.Minute

// A Bed is the hosts n1 and n2, joined by one link.
type Bed struct {
	t *testing.T
	// Dir is a directory that both hosts share. Its subdirectory home is the
	// user's, and local is another, empty file system on each host.
	Dir    string
	N1, N2 *Host
}

// A Host has its own network, name, processes and mounts. Its end of the link is
// eth0.
type Host struct {
	bed           *Bed
	Name, Address string
	init          *exec.Cmd
	// plug is the input of init, whose end stops the host, also if the test dies.
	plug io.Closer
}

// Need skips the test unless it runs as root and the programs exist. In CI it
// fails instead.
func Need(t *testing.T, programs ...string) {
	t.Helper()
	var missing error
	if os.Geteuid() != 0 {
		missing = errors.New("name spaces need root")
	}
	for _, program := range programs {
		_, err := exec.LookPath(program)
		missing = errors.Join(missing, err)
	}
	systest.Need(t, missing)
}

// New starts two hosts, which last as long as the test.
func New(t *testing.T) *Bed {
	t.Helper()
	Need(t, "ip", "nsenter", "mount", "hostname")
	// The name of t.TempDir is too long for a socket.
	dir, err := os.MkdirTemp("", "bed") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	b := &Bed{t: t, Dir: dir}
	for _, name := range []string{"home", "local"} {
		require.NoError(t, os.Mkdir(b.Path(name), 0o700))
	}
	b.Write("hosts", "127.0.0.1 localhost\n10.77.0.1 n1\n10.77.0.2 n2\n")
	b.Write("shadow", "root:*:1:0:::::\n")
	b.Write("passwd", "root:x:0:0::"+b.Path("home")+":/bin/sh\nsshd:x:65534:65534::/run/sshd:/bin/false\n")
	b.N1, b.N2 = b.boot(1), b.boot(2)
	out, err := exec.Command("ip", "link", "add", "eth0", "netns", b.N1.pid(), "address", "02:00:00:00:00:01", "type", "veth",
		"peer", "name", "eth0", "netns", b.N2.pid(), "address", "02:00:00:00:00:02").CombinedOutput()
	require.NoError(t, err, "%s", out)
	for _, h := range b.Hosts() {
		h.Shell("ip link set lo up; ip address add " + h.Address + "/24 dev eth0; ip link set eth0 up")
	}
	return b
}

// initScript makes a host of fresh name spaces, and then reaps its orphans. Its
// mounts are private.
const initScript = `set -e
hostname "$1"
mount -t proc proc /proc
mount -t sysfs sysfs /sys
for file in hosts passwd shadow; do mount --bind "$2/$file" "/etc/$file"; done
for dir in /run /dev/shm "$2/local"; do mount -t tmpfs tmpfs "$dir"; done
mkdir "$2/local/tmp"
echo up
exec 3<&0
cat <&3 & wait $!`

func (b *Bed) boot(number int) *Host {
	h := &Host{bed: b, Name: fmt.Sprint("n", number), Address: fmt.Sprint("10.77.0.", number)}
	h.init = exec.Command("/bin/sh", "-c", initScript, "init", h.Name, b.Dir)
	h.init.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC, Unshareflags: syscall.CLONE_NEWNS,
	}
	var err error
	h.plug, err = h.init.StdinPipe()
	require.NoError(b.t, err)
	out, err := h.init.StdoutPipe()
	require.NoError(b.t, err)
	h.init.Stderr = h.init.Stdout
	require.NoError(b.t, h.init.Start())
	b.t.Cleanup(h.stop)
	line, _ := bufio.NewReader(out).ReadString('\n')
	require.Equal(b.t, "up\n", line)
	return h
}

// stop ends init, with which the kernel ends all of the host's processes.
func (h *Host) stop() {
	h.plug.Close()
	_ = h.init.Wait() // It may have been stopped before.
}

// Hosts returns n1 and n2.
func (b *Bed) Hosts() []*Host { return []*Host{b.N1, b.N2} }

// Path returns a path in Dir.
func (b *Bed) Path(name string) string { return filepath.Join(b.Dir, name) }

// Write writes a private file in Dir, and returns its path.
func (b *Bed) Write(name, text string) string {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(filepath.Dir(b.Path(name)), 0o700))
	require.NoError(b.t, os.WriteFile(b.Path(name), []byte(text), 0o600))
	return b.Path(name)
}

// Cut has the link lose all packets, with no sign to either host.
func (b *Bed) Cut() {
	b.N1.Shell("ip neighbour replace " + b.N2.Address + " lladdr 02:00:00:00:00:99 dev eth0 nud permanent")
	b.N2.Shell("ip neighbour replace " + b.N1.Address + " lladdr 02:00:00:00:00:99 dev eth0 nud permanent")
}

// Vanish is a power cut: the host ends without a word on the link.
func (h *Host) Vanish() {
	h.Shell("ip link set eth0 down")
	// Without a process, the link itself would go, and its peer with it.
	network, err := os.Open("/proc/" + h.pid() + "/ns/net")
	require.NoError(h.bed.t, err)
	h.bed.t.Cleanup(func() { network.Close() })
	h.stop()
}

func (h *Host) pid() string { return strconv.Itoa(h.init.Process.Pid) }

// Command prepares a command on the host, in Dir and with a clean environment.
func (h *Host) Command(args ...string) *exec.Cmd {
	b := h.bed
	// The shell keeps nsenter from stopping when the command does.
	cmd := exec.Command("nsenter", append([]string{"--target", h.pid(), "--net", "--uts", "--pid", "--ipc", "--mount",
		"--", "sh", "-c", `env --chdir "$0" "$@"; exit`, b.Dir}, args...)...)
	cmd.Env = []string{
		"PATH=" + b.Path("bin") + ":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + b.Path("home"), "TMPDIR=" + b.Path("local/tmp"),
		"SLURM_CONF=" + b.Path("slurm.conf"),
	}
	return cmd
}

// Shell runs shell text on the host, requires each command to succeed, and returns
// the output.
func (h *Host) Shell(text string) string {
	h.bed.t.Helper()
	out, err := h.Command("sh", "-ec", text).CombinedOutput()
	require.NoError(h.bed.t, err, "%s on %s: %s", text, h.Name, out)
	return string(out)
}

// Processes returns the command line of each living process on the host, by the id
// that it has there.
func (h *Host) Processes() map[int]string {
	processes := map[int]string{}
	paths, _ := filepath.Glob("/proc/" + h.pid() + "/root/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); len(line) > 0 {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			processes[pid] = strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return processes
}
