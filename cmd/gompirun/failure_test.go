package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFirstFailure(t *testing.T) {
	for script, want := range map[string]struct {
		cause  string
		status int
	}{
		"panic":    {"exited with status 2", 2},
		"kill":     {"killed by SIGKILL", 137},
		"exit0":    {"exited with status 0 without leaving the job", 1},
		"exit3":    {"exited with status 3", 3},
		"abort7":   {"gave up", 7},
		"abort256": {"gave up", 1},
	} {
		t.Run(script, func(t *testing.T) {
			l := gompirun(t, "-n", "3", self, asRank, script)
			assert.Equal(t, want.status, l.run())
			assert.Equal(t, strings.Repeat("saw rank 1: "+want.cause+"\n", 2), l.stdout.String())
			report := "gompirun: rank 1: " + want.cause + "\n"
			if script == "panic" {
				assert.Contains(t, l.stderr.String(), report)
				assert.Contains(t, l.stderr.String(), "panic: boom")
			} else {
				assert.Equal(t, report, l.stderr.String())
			}
		})
	}
}

func TestReportPrecedesTheOthersErrors(t *testing.T) {
	l := gompirun(t, "-n", "4", self, asRank, "kill")
	l.Stderr = l.Stdout
	assert.Equal(t, 137, l.run())
	assert.Regexp(t, `^gompirun: rank 1: killed by SIGKILL\n(saw .*\n){3}$`, l.stdout.String())
}

func TestRankThatNeverJoins(t *testing.T) {
	l := gompirun(t, "-n", "3", "sh", "-c", `[ $GOMPI_RANK = 2 ] || exec "$SELF" as-rank hello`)
	assert.Equal(t, 1, l.run())
	assert.Contains(t, l.stderr.String(), "gompirun: rank 2: exited without joining")
}

func TestDeathUnderALingeringWrapper(t *testing.T) {
	t.Parallel()
	l := gompirun(t, "-n", "2", "sh", "-c", `"$SELF" as-rank exit3; sleep 60`)
	assert.Equal(t, 1, l.run())
	assert.Contains(t, l.stderr.String(), "gompirun: rank 1: closed its control connection")
}

func TestTimeoutWithOutputThatNobodyReads(t *testing.T) {
	t.Parallel()
	l := gompirun(t, "-n", "2", "-timeout", "0.2", "yes")
	l.startAndRead(0)
	assert.Equal(t, 124, l.wait())
	assert.Equal(t, "gompirun: timed out after 200ms\n", l.stderr.String())
}
