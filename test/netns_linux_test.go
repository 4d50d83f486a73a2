package test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/systest"
)

// A netns is a network namespace that stands for a host. It is cabled only to
// others of its test, has no name, and ends with the test's process.
type netns struct {
	t *testing.T
	// pid is that of the process that holds it.
	pid string
}

func newHosts(t *testing.T, count int) (hosts []netns) {
	t.Parallel()
	for _, tool := range []string{"ip", "nsenter", "unshare"} {
		if _, err := exec.LookPath(tool); err != nil {
			systest.Need(t, err)
		}
	}
	for range count {
		holder := exec.Command("cat")
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		input := must(holder.StdinPipe())
		if err := holder.Start(); err != nil {
			systest.Need(t, fmt.Errorf("cannot make a network namespace: %w", err))
		}
		t.Cleanup(func() {
			input.Close()
			require.NoError(t, holder.Wait())
		})
		h := netns{t, strconv.Itoa(holder.Process.Pid)}
		h.ip("link set lo up")
		hosts = append(hosts, h)
	}
	return hosts
}

// ip runs commands of that program on the host.
func (h netns) ip(commands ...string) {
	cmd := exec.Command("nsenter", "-t", h.pid, "-n", "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	out, err := cmd.CombinedOutput()
	require.NoError(h.t, err, "%s", out)
}

// raise gives an interface an address, unless that is empty, and brings it up.
func (h netns) raise(name, address string) {
	if strings.Contains(address, ":") {
		address += " nodad"
	}
	if address != "" {
		h.ip("address add dev " + name + " " + address)
	}
	h.ip("link set " + name + " up")
}

// cable joins two hosts by an interface of that name on each.
func cable(name string, a netns, addressA string, b netns, addressB string) {
	a.ip(fmt.Sprintf("link add %s type veth peer name %[1]s netns %s", name, b.pid))
	a.raise(name, addressA)
	b.raise(name, addressB)
}

// bridge adds one with the given interfaces as its ports.
func (h netns) bridge(name, address string, ports ...string) {
	h.ip("link add " + name + " type bridge")
	for _, port := range ports {
		h.ip("link set " + port + " master " + name)
	}
	h.raise(name, address)
}

// received returns how many bytes an interface has taken in.
func (h netns) received(name string) int {
	_, counters, _ := strings.Cut(string(must(os.ReadFile("/proc/"+h.pid+"/net/dev"))), " "+name+":")
	return number(strings.Fields(counters)[0])
}

// A spread is the ranks of a job without a launcher.
type spread []*job

// spreadOver prepares rank i on hosts[i], to meet rank 0 at an address. The ranks
// share their marks. Host names mislead: each pair of ranks has one of its own.
func spreadOver(hosts []netns, address, program string, args ...string) (s spread) {
	t := hosts[0].t
	for rank, h := range hosts {
		rename := fmt.Sprintf(`echo node%d >/proc/sys/kernel/hostname && exec "$@"`, rank/2)
		j := command(t, "nsenter", append([]string{"-t", h.pid, "-n", "unshare", "-u", "sh", "-c", rename, "sh", self, program}, args...)...)
		if rank > 0 {
			j.marks = s[0].marks
		}
		s = append(s, j.with(fmt.Sprint("GOMPI_RANK=", rank), fmt.Sprint("GOMPI_SIZE=", len(hosts)), "GOMPI_ADDRESS="+address+":7000",
			"GOMPI_SECRET=the secret of this test", "GOMPI_TRANSPORT=shm,tcp", marksVariable+"="+j.marks))
	}
	return s
}

func (s spread) start(variables ...string) spread {
	for _, j := range s {
		j.with(variables...).start()
	}
	return s
}

// end requires that all ranks succeed, or that none does, and returns their output.
func (s spread) end(success bool) (output string) {
	for _, j := range s {
		require.Equal(j.t, success, j.wait() == 0, "exit status %v", j.ProcessState)
		output += j.out.String()
	}
	return output
}
