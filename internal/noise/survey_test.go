package noise

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ms = time.Millisecond

func surveyOf(t *testing.T, samples ...Sample) *Survey {
	s := new(Survey)
	for rank, sample := range samples {
		data, err := json.Marshal(sample)
		require.NoError(t, err)
		s.Collect(rank, data)
	}
	return s
}

func TestReport(t *testing.T) {
	assert.Empty(t, new(Survey).Report(2))
	s := surveyOf(t,
		Sample{Host: "a", PID: 10, Elapsed: time.Second, Delay: 1234567},
		Sample{Host: "a", PID: 11, Elapsed: time.Second, Delay: 700 * ms, Answer: Answer{Intruders: []Intruder{
			{"backup", 12, 300 * ms}, {"cc", 21, 200 * ms}, {"cc", 22, 150 * ms}, {"solver", 10, 9 * ms},
			{"\x1b[2J\n", 0, 8 * ms}, {"x", 30, 2 * ms}, {"y", 31, ms},
		}}},
		Sample{Host: "b", PID: 12, Elapsed: time.Second, Delay: 5 * ms, Answer: Answer{Blind: "no privilege"}},
	)
	s.Collect(3, []byte("{"))
	assert.Equal(t, `noise: how long each rank's threads waited for a core
  rank 1 on a: 700ms in 1s; preempted by cc (2 processes) 350ms, backup (pid 12) 300ms, other ranks of the job 9ms, "\x1b[2J\n" 8ms, 2 more 3ms
  rank 2 on b: 5ms in 1s
  rank 0 on a: 1.23ms in 1s; preempted by no other process
  ranks 4-5: no report
  rank 3: the delay is unknown: its report is malformed
  rank 2: who took the cores is unknown: no privilege
`, s.Report(6))
}

func TestReportOfALargeJob(t *testing.T) {
	samples := make([]Sample, 1000)
	for rank := range samples {
		samples[rank] = Sample{Host: "a", Delay: time.Duration(rank) * ms, Answer: Answer{Blind: "why"}}
	}
	report := surveyOf(t, samples...).Report(len(samples))
	assert.Equal(t, 3+mostRanks, strings.Count(report, "\n"))
	assert.Contains(t, report, "core\n  rank 999 on a")
	assert.Contains(t, report, "ranks 0-983: 983ms or less\n  ranks 0-999: who")
}
