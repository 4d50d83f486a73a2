package test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// doctor leaves verbs out, so that the host's adapters make no problem.
func doctor(t *testing.T, flags ...string) *job {
	return command(t, filepath.Join(bin, "gompirun"), append([]string{"-doctor"}, flags...)...).with("GOMPI_TRANSPORT=shm,tcp")
}

var spaces = regexp.MustCompile(" +")

// findings returns a doctor's output, without its alignment.
func (j *job) findings(status int) string {
	j.t.Helper()
	require.Equal(j.t, status, j.wait())
	return spaces.ReplaceAllString(j.out.String(), " ")
}

func TestDoctorOnASoundHost(t *testing.T) {
	t.Parallel()
	got := doctor(t, "-n", "999", "-x", "GOMPI_SPIN=1ms").start().findings(0)
	for _, want := range []string{
		"ok launcher none", "with -n 999 here, no rank is pinned", "GOMPI_SPIN=1ms (set)\n", "GOMPI_DEVICES=auto\n",
		"ok shm works", "ok cross-process copy works", "ok tcp works", " locked memory ", " -noise ", "problems: 0\n",
	} {
		assert.Contains(t, got, want)
	}
}

func TestDoctorNamesProblemsAndFixes(t *testing.T) {
	t.Parallel()
	needSeccomp(t)
	for _, c := range []struct{ confinement, variable, want string }{
		{"no-copy", "", `PROBLEM cross-process copy is refused \(operation not permitted\).*\n fix: .*(seccomp|yama)`},
		{"no-memfd", "", `PROBLEM shm .*operation not permitted\n fix: allow memfd_create`},
		{"", "GOMPI_SPINN=1ms", `PROBLEM settings unknown .* did you mean GOMPI_SPIN\?\n fix: `},
		{"", "GOMPI_DEVICES=many", `PROBLEM settings GOMPI_DEVICES="many": want .*\n fix: `},
		{"", "GOMPI_TCP_INTERFACE=absent0", `PROBLEM addresses .*absent0.* fits none .*\n fix: `},
		{"", "GOMPI_SIZE=2", `ok launcher plain variables \(GOMPI_SIZE=2\)(?s:.*)PROBLEM the job .*GOMPI_RANK.*\n fix: `},
	} {
		got := doctor(t, "-x", cmp.Or(c.variable, "A=b")).confined(c.confinement).start().findings(1)
		assert.Regexp(t, c.want, got)
		assert.Contains(t, got, "ok tcp works")
		assert.Contains(t, got, "problems: 1\n")
	}
}

func TestDoctorVisitsEachHost(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace")
	j := doctor(t, "-ssh", loginHere(t), "-host", "b:998,a:999", "-trace", trace)
	assert.Regexp(t, `(?s)^host b: .*-n 998 .*ok tcp .*ok the job .* over shm\nhost a: .*-n 999 .*ok tcp .*\nproblems: 0\n$`, j.start().findings(0))
	assert.NoFileExists(t, trace)

	j = doctor(t, "-ssh", loginHere(t), "-host", "a,b", "-env", "GOMPI_SPINN", "1")
	assert.Contains(t, j.start().findings(1), "problems: 2\n")
}

func TestDoctorUnderAnotherLauncher(t *testing.T) {
	t.Parallel()
	common := []string{"GOMPI_ADDRESS=" + freeAddress(t), "GOMPI_SIZE=2", "GOMPI_JOIN_TIMEOUT=3m", "GOMPI_SECRET=" + strings.Repeat("s", 32)}
	first := doctor(t).with(common...).with("GOMPI_RANK=0").start()
	assert.Empty(t, doctor(t).with(common...).with("GOMPI_RANK=1").succeed())
	got := first.findings(0)
	assert.Equal(t, 2, strings.Count(got, "ok launcher plain variables (GOMPI_SIZE=2)\n"))
	assert.NotContains(t, got, "sss", "the secret")
}

func TestDoctorFindsHostsThatCannotTalk(t *testing.T) {
	var visits spread
	for rank, h := range fork(t) {
		visits = append(visits, command(t, "nsenter", "-t", h.pid, "-n", filepath.Join(bin, "gompirun"), "-doctor").with(fmt.Sprint("GOMPI_RANK=", rank)))
	}
	visits.start("GOMPI_SIZE=3", "GOMPI_ADDRESS=192.0.2.1:7000", "GOMPI_SECRET=the secret of this test", "GOMPI_TRANSPORT=shm,tcp", "GOMPI_JOIN_TIMEOUT=3m")
	for _, j := range visits {
		assert.Regexp(t, `(?s)ok tcp works.*PROBLEM the job [^\n]*unreachable from rank \d.*\n fix: `, j.findings(1))
	}
}
