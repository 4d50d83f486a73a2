package discover

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/Mellanox/rdmamap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A sysfs is a fake tree of devices, which discovery reads until the test ends.
type sysfs struct {
	t    *testing.T
	root string
}

func newSysfs(t *testing.T) sysfs {
	s := sysfs{t, t.TempDir()}
	class, verbs := rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir
	t.Cleanup(func() { rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir = class, verbs })
	rdmamap.RdmaClassDir, rdmamap.RdmaUverbsDir = filepath.Join(s.root, "class"), filepath.Join(s.root, "verbs")
	require.NoError(t, os.Mkdir(rdmamap.RdmaClassDir, 0o755))
	return s
}

func (s sysfs) write(path, text string) {
	path = filepath.Join(s.root, path)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(text+"\n"), 0o644))
}

func (s sysfs) device(name, driver, nodeType string) {
	s.write(name+"/node_type", nodeType)
	s.write("verbs/uverbs-"+name+"/ibdev", name)
	require.NoError(s.t, os.Symlink("../"+name, filepath.Join(rdmamap.RdmaClassDir, name)))
	if driver == SoftRoCE {
		s.write(name+"/parent", "eth0")
		return
	}
	s.write(name+"/device/vendor", "0x15b3")
	require.NoError(s.t, os.Symlink("../../drivers/"+driver, filepath.Join(s.root, name, "device/driver")))
}

func (s sysfs) port(device string, number int, state, layer, rate string) {
	dir := fmt.Sprintf("%s/ports/%d/", device, number)
	s.write(dir+"state", state)
	s.write(dir+"link_layer", layer)
	s.write(dir+"rate", rate+" Gb/sec (4X EDR)")
}

func (s sysfs) gid(device string, index int, kind, addr string) {
	s.write(fmt.Sprintf("%s/ports/1/gids/%d", device, index), addr)
	if kind != "" {
		s.write(fmt.Sprintf("%s/ports/1/gid_attrs/types/%d", device, index), kind)
	}
}

const active, down = "4: ACTIVE", "1: DOWN"

func choose(text string) (string, error) {
	selectors, err := Parse(text)
	if err != nil {
		return "", err
	}
	ports, err := Choose(selectors)
	return fmt.Sprint(ports), err
}

func TestChooseTakesTheBestPort(t *testing.T) {
	s := newSysfs(t)
	best := func(want string) {
		t.Helper()
		got, err := choose("")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := choose("")
	require.ErrorIs(t, err, ErrNoDevice)

	s.device("dead", "mlx5_core", "1: CA")
	s.port("dead", 1, down, "InfiniBand", "400")
	_, err = choose("")
	require.ErrorIs(t, err, ErrNoDevice)

	s.device("iwarp", "cxgb4", "4: RNIC")
	s.port("iwarp", 1, active, "Ethernet", "800")
	_, err = choose("")
	require.EqualError(t, err, "device iwarp is neither InfiniBand nor RoCE")

	s.device("a_soft", SoftRoCE, "1: CA")
	s.port("a_soft", 1, active, "Ethernet", "400")
	best("[a_soft:1]")

	s.device("roce", "bnxt_en", "1: CA")
	s.port("roce", 1, active, "Ethernet", "25")
	s.port("roce", 2, active, "Ethernet", "200")
	best("[roce:2]")

	s.device("z_ib", "mlx5_core", "1: CA")
	s.port("z_ib", 1, active, "InfiniBand", "56")
	ports, err := Choose(nil)
	require.NoError(t, err)
	require.Len(t, ports, 1)
	assert.Equal(t, Port{
		Device: "z_ib", Number: 1, Driver: "mlx5_core", Node: "/dev/infiniband/uverbs-z_ib",
		state: "ACTIVE", gbps: 56, adapter: true,
	}, ports[0])
}

func TestChooseByName(t *testing.T) {
	s := newSysfs(t)
	for _, name := range []string{"a", "b"} {
		s.device(name, "mlx4_core", "1: CA")
		s.port(name, 1, active, "InfiniBand", "56")
	}
	s.port("a", 2, active, "InfiniBand", "56")
	s.port("b", 2, down, "InfiniBand", "56")

	for text, want := range map[string]string{"a": "[a:1 a:2]", "b": "[b:1]", "b:1, a:2": "[b:1 a:2]"} {
		got, err := choose(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"b:2":   "port b:2 is DOWN, not ACTIVE",
		"a:3":   "no RDMA port a:3; this host has [a:1 a:2 b:1 b:2]",
		"a,c":   `no RDMA device "c"`,
		"a:0":   `"a:0" is not of the form name[:port]`,
		"a:256": "not of the form",
		"a,,b":  "not of the form",
	} {
		_, err := choose(text)
		require.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, ErrNoDevice, "what was asked for by name is not skipped in silence")
	}
}

func TestBestGID(t *testing.T) {
	s := newSysfs(t)
	s.device("roce", "mlx5_core", "1: CA")
	s.port("roce", 1, active, "Ethernet", "100")
	p := List()[0]
	s.gid("roce", 2, "", "0000:0000:0000:0000:0000:0000:0000:0000")
	_, err := p.BestGID()
	require.ErrorContains(t, err, "port roce:1 has no GID")

	// Each entry beats those before it.
	for _, e := range []struct {
		index      int
		kind, addr string
		want       string
	}{
		{0, "IB/RoCE v1", "fe80:0000:0000:0000:0202:c9ff:fe00:0001", "GID 0 (fe80::202:c9ff:fe00:1)"},
		{3, "IB/RoCE v1", "0000:0000:0000:0000:0000:ffff:c000:0201", "GID 3 (192.0.2.1)"},
		{1, "RoCE v2", "fe80:0000:0000:0000:0202:c9ff:fe00:0001", "GID 1 (fe80::202:c9ff:fe00:1)"},
		{4, "RoCE v2", "0000:0000:0000:0000:0000:ffff:a9fe:0001", "GID 4 (169.254.0.1)"},
		{5, "RoCE v2", "2001:0db8:0000:0000:0000:0000:0000:0001", "GID 5 (2001:db8::1)"},
		{12, "RoCE v2", "0000:0000:0000:0000:0000:ffff:c000:0201", "GID 12 (192.0.2.1)"},
	} {
		s.gid("roce", e.index, e.kind, e.addr)
		gid, err := p.BestGID()
		require.NoError(t, err)
		assert.Equal(t, e.want, gid.String())
	}

	gid, err := p.GID(3)
	require.NoError(t, err)
	assert.Equal(t, "GID 3 (192.0.2.1)", gid.String())
	_, err = p.GID(2)
	assert.EqualError(t, err, "port roce:1 has no GID at index 2")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "mlx5_0", "mlx5_0:1, mlx5_1:2", ":1", "a:", "a:1:2", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		selectors, err := Parse(text)
		assert.Equal(t, err == nil && text != "", len(selectors) > 0)
		for _, s := range selectors {
			assert.NotEmpty(t, s.Device)
			assert.NotContains(t, s.Device, ":")
			assert.Contains(t, text, s.Device)
		}
	})
}
