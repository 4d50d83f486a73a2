package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeSSH runs the command here, in a talkative login with little environment. The
// host "down" refuses, "mute" hangs, and "bare" seems to lack gompirun.
const fakeSSH = `#!/bin/sh
case $1 in
down) echo "no route" >&2; exit 255;;
mute) exec sleep 600;;
bare) PATH=${0%/*}/bare:$PATH;;
esac
printf 'Welcome\nto %s' "$1"; cd /
exec env -i PATH="$PATH" TMPDIR="$TMPDIR" GORACE="$GORACE" HOSTNAME="$1" sh -c "$2"
`

// overSSH prepares a job whose hosts are all this one.
func overSSH(t *testing.T, args ...string) *launcher {
	tools := writeFiles(t, map[string]string{"login": fakeSSH, "bare/sha256sum": "#!/bin/sh\n"})
	return gompirun(t, append([]string{"-ssh", filepath.Join(tools, "login")}, args...)...)
}

func TestRanksJoinAcrossHosts(t *testing.T) {
	t.Parallel()
	l := overSSH(t, "-host", "a:2,localhost,bare", "-n", "6", self, asRank, "hello")
	assert.ElementsMatch(t, []string{"0 of 6", "1 of 6", "2 of 6", "3 of 6", "4 of 6", "5 of 6"}, l.succeed())
	assert.Empty(t, l.stderr.String())
}

func TestProgramsOnHosts(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{
		"show":       "#!/bin/sh\necho \"$HOSTNAME $PWD $A $B $1\"\n",
		"sub/theirs": "#!/bin/sh\necho \"$HOSTNAME $PWD $A $B\"; cat\n",
		"go.mod":     "module example.test/m\n\ngo 1.26\n",
		"main.go":    "package main\n\nimport \"os\"\n\nfunc main() { exe, _ := os.Readlink(\"/proc/self/exe\"); os.Stdout.WriteString(exe) }\n",
	})
	l := overSSH(t, "-l", "-host", "a,b", "-env", "B", "own", "-wdir", "sub", "./theirs", ":", "-wdir", "", "./show", "$x 'y'", ":", ".")
	l.Dir, l.Env, l.Stdin = dir, append(l.Env, "A=inherited", "HOSTNAME=here"), strings.NewReader("input\n")
	assert.ElementsMatch(t, []string{
		"[0] a " + dir + "/sub inherited own", "[0] input", "[1] a " + dir + " inherited  $x 'y'", "[2] /memfd:m (deleted)",
	}, l.succeed())
}

func TestOutputCrossesHostsByLines(t *testing.T) {
	t.Parallel()
	l := overSSH(t, "-host", "a:2,b:2", "sh", "-c", `line() { head -c 1500000 /dev/zero | tr '\0' $GOMPI_RANK; }; line; echo; line >&2`)
	l.Stderr = l.Stdout
	lines := l.succeed()
	require.Equal(t, 8, len(lines))
	for _, line := range lines {
		assert.True(t, line == strings.Repeat(line[:1], 1500000))
	}
}

func TestFailuresOnHosts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args, want string
		status     int
	}{
		{"-host a,b,c " + self + " as-rank kill", "gompirun: rank 1: killed by SIGKILL\n", 137},
		{"-host a,b,c " + self + " as-rank abort7", "gompirun: rank 1: gave up\n", 7},
		{"-host a,down,mute sleep 600", "gompirun: host down: ssh exited with status 255\n", 1},
		{"-host mute -x GOMPI_JOIN_TIMEOUT=1s true", "gompirun: host mute: not ready after 1s (GOMPI_JOIN_TIMEOUT)\n", 1},
		{"-host a no-such-program", `gompirun: host a: exec: "no-such-program": executable file not found in $PATH`, 127},
		{"-host a -wdir /no/such true", "gompirun: host a: working directory /no/such: no such file or directory\n", 1},
		{"-host a,b -timeout 0.5 sleep 600", "gompirun: timed out after 500ms\n", 124},
	} {
		l := overSSH(t, strings.Fields(c.args)...)
		assert.Equal(t, c.status, l.run(), c.args)
		assert.Contains(t, l.stderr.String(), c.want)
		assert.Equal(t, 1, strings.Count(l.stderr.String(), "gompirun: "), l.stderr.String())
	}
}

// Rank 0 floods an output that nobody reads, which must not hold up the failure.
func TestFailurePassesBlockedOutput(t *testing.T) {
	t.Parallel()
	news := filepath.Join(t.TempDir(), "news")
	// Neither rank floods the output while the other could still get stuck in it.
	l := overSSH(t, "-host", "a:2", "sh", "-c", fmt.Sprintf(`head -c 200000 /dev/zero | tr '\0' '\n'
		: >%[1]s.$GOMPI_RANK; until [ -e %[1]s.$((1 - GOMPI_RANK)) ]; do sleep 0.01; done
		yes & "$SELF" as-rank exit3 >>%[1]s; s=$?; kill $!; exit $s`, news))
	_, out := l.startAndRead(0)
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(news)
		return string(text) == "saw rank 1: exited with status 3\n"
	}, watchdog, watchdog/3000)
	out.Close()
	assert.Equal(t, 3, l.wait())
}

func TestNoOrphansOnHosts(t *testing.T) {
	t.Parallel()
	for _, e := range endings {
		l := overSSH(t, "-host", "localhost,a", "sh", "-c", `trap '' TERM; (setsid sleep 600 &)
			[ $GOMPI_RANK = 1 ] || awk '{ print $4 }' /proc/$(awk '{ print $4 }' /proc/$PPID/stat)/stat; exec "$SELF" as-rank compute`)
		lines, _ := l.startAndRead(3)
		e.apply(l, slices.Min(lines))
		defer e.check(l)
	}
}
