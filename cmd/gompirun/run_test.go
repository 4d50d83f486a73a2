package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func hello(t *testing.T, ranks int, command ...string) {
	var want []string
	for rank := range ranks {
		want = append(want, fmt.Sprintf("%d of %d", rank, ranks))
	}
	l := gompirun(t, append([]string{"-n", fmt.Sprint(ranks)}, command...)...)
	assert.ElementsMatch(t, want, l.succeed())
	assert.Empty(t, l.stderr.String())
}

func TestRanksJoin(t *testing.T) {
	hello(t, 1, self, asRank, "hello")
	hello(t, 32, self, asRank, "hello")
	hello(t, 3, "sh", "-c", `"$SELF" as-rank hello 3>&- 4>&- </dev/null; true`)
}

func TestChildOfARank(t *testing.T) {
	lines := gompirun(t, "sh", "-c", `"$SELF" as-rank hello; "$SELF" as-rank hello
		"$SELF" as-launcher -n 2 "$SELF" as-rank hello | sort
		unset GOMPI_CONTROL GOMPI_SIZE; "$SELF" as-rank hello`).succeed()
	require.Len(t, lines, 5)
	assert.Contains(t, lines[1], "rank 0 has already joined")
	assert.Equal(t, []string{"0 of 2", "1 of 2", "0 of 1"}, lines[2:])
}

func TestArgumentsAndVariables(t *testing.T) {
	l := gompirun(t, "--np=2", "-tag-output", "-transport", "tcp", "-x", "A=1", "-x", "A=$b 'c'=d", "-x", "SELF",
		"-x", "NO_SUCH_NAME", "-x", "GOMPI_SPINN=1", "-x", "GOMPI_RANK=9",
		"sh", "-c", `echo "$GOMPI_RANK/$GOMPI_SIZE $GOMPI_TRANSPORT $A $0|$1|$2"`, "-n", "", "* x")
	assert.ElementsMatch(t, []string{"[0] 0/2 tcp $b 'c'=d -n||* x", "[1] 1/2 tcp $b 'c'=d -n||* x"}, l.succeed())
	assert.Equal(t, "gompirun: -x NO_SUCH_NAME: no such variable is set\n"+
		"gompirun: unknown variable GOMPI_SPINN is ignored; did you mean GOMPI_SPIN?\n", l.stderr.String())
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct {
		args, want string
		status     int
	}{
		{"", "no program", 2},
		{"-n 0 true", "number of ranks", 2},
		{"-n 99999999999 true", "number of ranks", 2},
		{"-no-such a true", "unknown flag -no-such", 2},
		{"-bind socket true", "auto or none", 2},
		{"-timeout -1 true", "seconds or a duration", 2},
		{"-timeout NaN true", "seconds or a duration", 2},
		{"-x =1 true", "NAME", 2},
		{"-transport udp true", "shm, verbs, tcp", 2},
		{"-n 2 -x GOMPI_DEVICES=100 echo started", `GOMPI_DEVICES="100"`, 2},
		{"-n 2 no-such-program", "no-such-program", 127},
		{"-n 2 ./no/such/program", "./no/such/program", 127},
		{"-n 2 ../../go.mod", "permission denied", 126},
	} {
		l := gompirun(t, strings.Fields(c.args)...)
		assert.Equal(t, c.status, l.run(), c.args)
		assert.Contains(t, l.stderr.String(), c.want)
		assert.Equal(t, 1, strings.Count(l.stderr.String(), "gompirun: "), c.args)
		assert.Empty(t, l.stdout.String())
	}
}

func TestHelpAndVersion(t *testing.T) {
	assert.Regexp(t, `^gompirun \S+ go`, gompirun(t, "-version").succeed()[0])
	assert.Contains(t, gompirun(t, "-h").succeed()[0], "Usage")
}

func TestParseTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{"90": 90 * time.Second, "0.5": time.Second / 2, "1m30s": 90 * time.Second, "0": 0} {
		got, err := parseTimeout(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestStandardInputGoesToRankZero(t *testing.T) {
	l := gompirun(t, "-n", "3", "-tag-output", "cat")
	l.Stdin = strings.NewReader("one\ntwo")
	assert.Equal(t, []string{"[0] one", "[0] two"}, l.succeed())
}

func TestBothOutputsIntoOnePipe(t *testing.T) {
	l := gompirun(t, "-n", "4", "sh", "-c", `line() { head -c 1500000 /dev/zero | tr '\0' $GOMPI_RANK; }; line; echo; line >&2`)
	l.Stderr = l.Stdout
	lines := l.succeed()
	require.Equal(t, 8, len(lines))
	for _, line := range lines {
		assert.True(t, line == strings.Repeat(line[:1], 1500000))
	}
}

func TestClosedOutputEndsTheJob(t *testing.T) {
	l := gompirun(t, "-n", "2", "yes")
	_, rest := l.startAndRead(1)
	rest.Close()
	assert.Equal(t, 141, l.wait())
}

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
	}
	return dir
}

func TestPrograms(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"go.mod":         "module example.test/m\n\ngo 1.26\n",
		"app/app.go":     "package main\n\nfunc main() { show() }\n",
		"app/show.go":    "package main\n\nimport \"os\"\n\nfunc show() { os.Stdout.WriteString(os.Args[0] + os.Args[1]) }\n",
		"broken/main.go": "package main\n\nfunc main() { missing() }\n",
		"lib/lib.go":     "package lib\n",
		"local.sh":       "#!/bin/sh\necho app$1\n",
	})
	for _, program := range [][]string{{"./app"}, {"example.test/m/app"}, {"app/app.go", "app/show.go"}, {"local.sh"}} {
		l := gompirun(t, append(append([]string{"-n", "2"}, program...), "!")...)
		l.Dir = dir
		assert.Equal(t, []string{"app!", "app!"}, l.succeed(), program)
	}
	for program, want := range map[string]string{"broken": "undefined: missing", "lib": "no main packages"} {
		l := gompirun(t, "-n", "2", filepath.Join(dir, program))
		assert.Equal(t, 1, l.run())
		assert.Equal(t, 1, strings.Count(l.stderr.String(), want), l.stderr.String())
	}
}
