package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/launch"
)

func parse(t *testing.T, line string) launch.Config {
	t.Helper()
	cfg, err := parseCommandLine(strings.Fields(line))
	require.NoError(t, err, line)
	return cfg
}

func TestOtherLaunchersSpellings(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{"open": "a slots=2\nb slots=2\n", "hydra": "a:2\nb:2\n", "pbs": "a\na\nb\nb\n"}))
	want := launch.Config{
		Programs: []launch.Program{{Command: []string{"app", "-n", "1"}, Ranks: 4, Hosts: []string{"a", "a", "b", "b"}, Dir: "d"}},
		Environ:  []string{"A=b=c"}, Bind: true, TagOutput: true, SSH: "rsh",
	}
	for _, flags := range []string{
		"-host a:2,b:2 -wdir d -ssh rsh -x A=b=c -tag-output",
		"-np 4 -H a,b --oversubscribe --wdir=d --mca plm_ssh_agent rsh -x A=b=c --tag-output --bind-to core",
		"--host a,b --map-by ppr:2:node -wd d --prtemca plm_ssh_agent rsh -x=A=b=c -l --allow-run-as-root",
		"--hostfile open -npernode 2 -wdir d -launcher rsh -genv A=b=c -prepend-rank",
		"-f hydra -n 4 -wdir d -launcher-exec rsh -genv A b=c -genvall -l -bind-to core",
		"-machinefile pbs -wdir d -ssh rsh -x A=b=c -l",
		"-hosts a:9,b:9 -ppn 2 -wdir d -ssh rsh -x A=b=c -l",
	} {
		assert.Equal(t, want, parse(t, flags+" app -n 1"), flags)
	}
}

func TestSeveralPrograms(t *testing.T) {
	assert.Equal(t, []launch.Program{
		{Command: []string{"x", "1"}, Ranks: 1, Hosts: []string{"a"}, Dir: "d", Environ: []string{"A=1"}},
		{Command: []string{"y"}, Ranks: 2, Hosts: []string{"a", "b"}, Dir: "d"},
		{Command: []string{"z", ":"}, Ranks: 3, Hosts: []string{"c", "c", "c"}, Dir: "e"},
	}, parse(t, "-host a:2,b:2 -wdir d -env A 1 x 1 : -n 2 y : -host c:3 -wdir e -- z :").Programs)
}

func TestSchedulersHosts(t *testing.T) {
	t.Setenv("PBS_NODEFILE", filepath.Join(writeFiles(t, map[string]string{"nodes": "p\np\nq\n"}), "nodes"))
	assert.Equal(t, []string{"p", "p", "q"}, parse(t, "app").Programs[0].Hosts)
	assert.Equal(t, []string{"p", "q"}, parse(t, "-n 2 -map-by node app").Programs[0].Hosts)
	assert.Equal(t, []string{"r"}, parse(t, "-host r app").Programs[0].Hosts)
}

func TestBadCommandLines(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{"bad": "a\nb slots=x\n", "small": "a max_slots=2\n"}))
	for line, want := range map[string]string{
		"-n":                           "-n takes a value",
		"-genv A":                      "-genv takes a name and a value",
		"-l=1 app":                     "-l takes no value",
		"-doctor app":                  "-doctor takes no program",
		"app : -doctor":                "-doctor takes no program",
		"app :":                        "no program after ':'",
		": app":                        "no program to run",
		"-host -oProxyCommand=x app":   "no host name",
		"-hostfile bad app":            `bad:2: "x" is not a number of slots`,
		"-hostfile none app":           "no such file",
		"-hostfile small -n 3 app":     "3 ranks do not fit",
		"-host a -hostfile small app":  "has its hosts already",
		"-map-by l3cache app":          "want slot, node or ppr:N:node",
		"-n 65536 app : app":           "at most 65536 ranks",
		"-host n[1-9999]:1000000 true": "at most 65536 ranks",
	} {
		_, err := parseCommandLine(strings.Fields(line))
		assert.ErrorContains(t, err, want, line)
	}
}

func TestDocsListEveryFlag(t *testing.T) {
	docs, err := os.ReadFile("../../docs/gompirun.md")
	require.NoError(t, err)
	for _, f := range flags {
		for name := range strings.FieldsSeq(f.names) {
			assert.Regexp(t, "`-"+name+"[ `]", string(docs))
		}
	}
}
