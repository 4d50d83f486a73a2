//go:build linux

package mlx5

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/systest"
	"github.com/gompi/gompi/transport/verbs/internal/mlx5/mlx5test"
	"github.com/gompi/gompi/transport/verbs/internal/provider"
)

// fakeSysfs is all that libibverbs needs to find a ConnectX-5, on /dev/null.
var fakeSysfs = map[string]string{
	"class/infiniband_verbs/abi_version":         "6",
	"class/infiniband_verbs/uverbs0/abi_version": "1",
	"class/infiniband_verbs/uverbs0/dev":         "1:3",
	"class/infiniband_verbs/uverbs0/ibdev":       "mlx5_0",
	"class/infiniband/mlx5_0/node_type":          "1: CA",
	"class/infiniband/mlx5_0/device/modalias":    "pci:v000015B3d00001017sv000015B3sd00000007bc02sc07i00",
}

// likeOurs are libmlx5's own settings for what the provider always does.
var likeOurs = []string{"MLX5_TOTAL_UUARS=2", "MLX5_NUM_LOW_LAT_UUARS=0", "MLX5_SCATTER_TO_CQE=0"}

// buildStock returns a directory with the program of testdata/stock.c and its
// sysfs tree. It skips, except in CI, if a tool is missing.
func buildStock(t testing.TB) string {
	dir := t.TempDir()
	for name, text := range fakeSysfs {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text+"\n"), 0o644))
	}
	out, err := exec.Command("cc", "-O2", "-Wall", "-rdynamic", "-o", filepath.Join(dir, "stock"), "testdata/stock.c", "-libverbs", "-lmlx5").CombinedOutput()
	if err != nil {
		systest.Need(t, fmt.Errorf("needs a C compiler, libibverbs-dev and ibverbs-providers: %w\n%s", err, out))
	}
	return dir
}

// A child is that program, as a [mlx5test.Process].
type child struct {
	t       testing.TB
	device  *mlx5test.Device
	orders  *bufio.Writer
	answers *bufio.Scanner
	memory  *os.File
	notify  provider.Notify
	// events lead to its descriptors from 3 on, of which given are in use.
	events []*os.File
	given  int
}

func startChild(t testing.TB, dir string, fabric *mlx5test.Fabric, env []string, notify provider.Notify) *child {
	c := &child{t: t, notify: notify}
	cmd := exec.Command(filepath.Join(dir, "stock"))
	cmd.Env, cmd.Stderr = append([]string{"SYSFS_PATH=" + dir}, env...), t.Output()
	for range 2 {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		defer r.Close()
		t.Cleanup(func() { w.Close() })
		cmd.ExtraFiles, c.events = append(cmd.ExtraFiles, r), append(c.events, w)
	}
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		assert.NoError(t, cmd.Wait())
	})
	c.memory, err = os.OpenFile(fmt.Sprintf("/proc/%d/mem", cmd.Process.Pid), os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { c.memory.Close() })
	c.orders, c.answers, c.device = bufio.NewWriter(in), bufio.NewScanner(out), fabric.Attach(c)
	return c
}

func (c *child) Read(addr uint64, into []byte) {
	_, err := c.memory.ReadAt(into, int64(addr))
	assert.NoError(c.t, err)
}

func (c *child) Write(addr uint64, from []byte) {
	_, err := c.memory.WriteAt(from, int64(addr))
	assert.NoError(c.t, err)
}

// Events tells the test of a completion event at once. The child reads it when
// it next arms.
func (c *child) Events() (uint32, func([]byte)) {
	i := c.given
	c.given++
	return uint32(3 + i), func(record []byte) {
		_, err := c.events[i].Write(record)
		if assert.NoError(c.t, err) && i > 0 {
			c.notify(provider.Event{Kind: provider.Completed})
		}
	}
}

// tell queues an order that has no answer.
func (c *child) tell(order string, args ...uint64) {
	line := []byte(order)
	for _, arg := range args {
		line = strconv.AppendUint(append(line, ' '), arg, 10)
	}
	_, _ = c.orders.Write(append(line, '\n')) // Flush reports a failure.
}

// ask gives an order, and plays the kernel until the answer comes.
func (c *child) ask(order string, args ...uint64) []uint64 {
	for c.tell(order, args...); ; {
		require.NoError(c.t, c.orders.Flush())
		require.True(c.t, c.answers.Scan(), "the child ended during %q", order)
		words := strings.Fields(c.answers.Text())
		n := make([]uint64, len(words)-1)
		var err error
		for i := range n {
			n[i], err = strconv.ParseUint(words[i+1], 10, 64)
			require.NoError(c.t, err)
		}
		switch words[0] {
		case "ioctl":
			err = c.device.Ioctl(n[0])
		case "mmap":
			err = c.device.MapPage(n[0], int(n[1]), func() uint64 { return n[2] })
		default:
			return n
		}
		var errno unix.Errno
		if err != nil {
			require.ErrorAs(c.t, err, &errno)
		}
		c.tell("", uint64(errno))
	}
}

// do gives an order whose answer is an error number.
func (c *child) do(order string, args ...uint64) error {
	if errno := c.ask(order, args...)[0]; errno != 0 {
		return fmt.Errorf("%s: %w", order, unix.Errno(errno))
	}
	return nil
}
