package hosts

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseList(t *testing.T) {
	for text, want := range map[string][]Host{
		"a":                            {{"a", 0, 0}},
		"a:2, b.example:3":             {{"a", 2, 0}, {"b.example", 3, 0}},
		"a,b,a":                        {{"a", 2, 0}, {"b", 0, 0}},
		"me@n[1,3]:2":                  {{"me@n1", 2, 0}, {"me@n3", 2, 0}},
		"fd00::1,[fd00::2]:4,10.0.0.1": {{"fd00::1", 0, 0}, {"fd00::2", 4, 0}, {"10.0.0.1", 0, 0}},
	} {
		got, err := ParseList(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"": "empty", "a,": "empty", "a:0": "number of slots", "a:x": "number of slots", "a b": "no host name",
		"-oProxyCommand=x": "no host name", "-l@a": "no user name", "@a": "no user name", "a;b": "no host name",
	} {
		_, err := ParseList(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestFilesOfAllFamilies(t *testing.T) {
	want := []Host{{"a", 2, 0}, {"b", 3, 0}}
	for _, text := range []string{
		"a slots=2\nb slots=3\n",
		"a:2\nb:3",
		"a\na\nb\nb\nb\n",
		"a\nb\na\nb\nb\n",
		"\ufeff# Two hosts\r\n\r\n  a\tSlots = 2 # first\r\nb:3  \r\n",
		"a cpu=2\rb\u00a0count=3\r",
	} {
		got, err := parseFile("f", text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	got, err := parseFile("f", "a slots=2 max_slots=4 user=me\nb max-slots=3\n")
	require.NoError(t, err)
	assert.Equal(t, []Host{{"me@a", 2, 4}, {"b", 3, 3}}, got)
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":              "f: names no host",
		"a\r\n\r\nb slots=two\r\n": `f:3: "two" is not a number of slots`,
		"a 4":                      `f:1: "4" is unknown`,
		"a\nb:2 slots=3":           "f:2: \"b:2\" has two numbers of slots",
		"a slots=4 max_slots=2":    "more slots than max_slots",
		"a\n$(reboot)":             `f:2: "$(reboot)" is no host name`,
		"\xff\xfea\x00\n\x00":      "not UTF-8",
		"n[1-60000]\nm[1-60000]\n": "f:2: more than 65536 hosts",
	} {
		_, err := parseFile("f", text)
		assert.ErrorContains(t, err, want)
	}
	_, err := ReadFile("/dev/zero")
	assert.ErrorContains(t, err, "at most 16 MiB")
}

func TestAllocated(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nodes")
	require.NoError(t, os.WriteFile(file, []byte("p\np\n"), 0o600))
	const slurm = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-3] SLURM_JOB_CPUS_PER_NODE=8(x3) "
	for environ, want := range map[string][]Host{
		"":                                     nil,
		"PBS_NODEFILE=" + file:                 {{"p", 2, 0}},
		"HYDRA_HOST_FILE=" + file:              {{"p", 2, 0}},
		slurm + "SLURM_TASKS_PER_NODE=2(x2),1": {{"n1", 2, 0}, {"n2", 2, 0}, {"n3", 1, 0}},
		slurm + "SLURM_TASKS_PER_NODE=1":       {{"n1", 8, 0}, {"n2", 8, 0}, {"n3", 8, 0}},
	} {
		variables := map[string]string{}
		for entry := range strings.FieldsSeq(environ) {
			name, value, _ := strings.Cut(entry, "=")
			variables[name] = value
		}
		got, err := Allocated(func(name string) string { return variables[name] })
		require.NoError(t, err)
		assert.Equal(t, want, got, environ)
	}
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		file   string
		policy Policy
		want   string
	}{
		{"a\nb\nc", Policy{}, "ab"},
		{"a\nb\nc", Policy{}, "aaabbcc"},
		{"a:2\nb", Policy{}, "aabaab"},
		{"a:4\nb:4", Policy{}, "aaaab"},
		{"a:4\nb:4", Policy{PerHost: 1}, "abab"},
		{"a:3\nb:1", Policy{Cyclic: true}, "abaaab"},
		{"a\nb", Policy{Cyclic: true}, "ababa"},
		{"a slots=1 max_slots=2\nb", Policy{}, "ababbb"},
	} {
		hosts, err := parseFile("f", c.file)
		require.NoError(t, err)
		got, err := c.policy.Place(hosts, len(c.want))
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.Join(got, ""), c.file)
	}
}

func TestPlaceKeepsToLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		hosts, capacity := make([]Host, 1+random.IntN(4)), 0
		for i := range hosts {
			slots := 1 + random.IntN(3)
			hosts[i] = Host{fmt.Sprint(i), slots, slots + random.IntN(3)}
			capacity += hosts[i].Max
		}
		policy, ranks := Policy{PerHost: random.IntN(3), Cyclic: random.IntN(2) == 0}, 1+random.IntN(16)
		placed, err := policy.Place(hosts, ranks)
		if ranks > capacity {
			require.ErrorContains(t, err, fmt.Sprint("add up to ", capacity))
			continue
		}
		require.NoError(t, err)
		require.Len(t, placed, ranks)
		for _, h := range hosts {
			require.LessOrEqual(t, strings.Count(strings.Join(placed, ""), h.Name), h.Max)
		}
	}
}

func FuzzHostFile(f *testing.F) {
	f.Add("a slots=2 max_slots=4 user=me # x\r\nn[1-3]:2\n[fd00::1]:2\na\n")
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := parseFile("f", text)
		if err != nil {
			require.Regexp(t, `^f(:\d+)?: `, err.Error())
			return
		}
		for _, h := range hosts {
			require.False(t, h.Name[0] == '-' || strings.ContainsAny(h.Name, " \t\n'\";&|`\\("), h.Name)
			require.True(t, h.Max == 0 || h.Slots <= h.Max, h)
		}
		if placed, err := (Policy{}).Place(hosts, 5); err == nil {
			require.Len(t, placed, 5)
		}
	})
}
