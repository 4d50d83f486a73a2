package bootstrap

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReportsArriveWholeAndInOrder(t *testing.T) {
	const ranks = 2
	sizes := []int{0, 1, MaxPayload, MaxPayload + 1, 2 * MaxPayload, 7}
	report := func(rank, size int) []byte { return bytes.Repeat([]byte{byte(rank + size)}, size) }
	check := func(t *testing.T, jobs []Job, collect func(Topic, Collector)) {
		got := [ranks]chan []byte{make(chan []byte, 9), make(chan []byte, 9)}
		collect(TopicProfile, func(rank int, data []byte) { got[rank] <- data })
		jobs[0].Fail(Failure{Code: 1, Cause: "reports outlive this"})
		together(jobs, func(rank int, job Job) {
			assert.NoError(t, job.Report(200, []byte("nobody collects this")))
			for _, size := range sizes {
				assert.NoError(t, job.Report(TopicProfile, report(rank, size)))
			}
			assert.NoError(t, job.Leave())
			assert.ErrorIs(t, job.Report(TopicProfile, nil), ErrLeft)
		})
		for rank := range ranks {
			for _, size := range sizes {
				select {
				case data := <-got[rank]:
					assert.True(t, bytes.Equal(report(rank, size), data), "rank %d, %d bytes", rank, size)
				case <-time.After(watchdog):
					require.FailNow(t, "no report")
				}
			}
		}
	}
	t.Run("in-process", func(t *testing.T) {
		jobs, err := InProcess(ranks)
		require.NoError(t, err)
		assert.False(t, jobs[1].Collect(TopicProfile, nil))
		check(t, jobs, func(topic Topic, c Collector) { assert.True(t, jobs[0].Collect(topic, c)) })
	})
	t.Run("relays", func(t *testing.T) {
		s, relays, _ := relayed(t, ranks)
		jobs := []Job{join(t, relays[0].Server, 0), join(t, relays[1].Server, 1)}
		assert.False(t, jobs[0].Collect(TopicProfile, nil))
		check(t, jobs, s.Collect)
	})
}
