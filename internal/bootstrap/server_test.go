package bootstrap

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/auth"
)

func TestWelcomeAndEarlierEvents(t *testing.T) {
	s := listen(t, 2)
	first := join(t, s, 0)
	require.NoError(t, first.Broadcast([]byte("early")))
	require.NoError(t, first.Leave())

	job, err := Join(append(s.Environ(1), "SLURM_STEP_NUM_TASKS=8"), Options{})
	require.NoError(t, err)
	assert.Equal(t, Info{Rank: 1, Size: 2, Secret: s.Secret, Hosts: 1, HostRanks: 2, HostCPUs: 100, CPUs: 2, Launched: true}, job.Info())
	assert.Equal(t, Event{Notice: []byte("early")}, next(t, job))
	require.NoError(t, job.Leave())
	assert.Nil(t, s.Verdict())
}

func TestStrangersDoNotAffectTheJob(t *testing.T) {
	s := listen(t, 2)
	jobs := []Job{join(t, s, 0), nil}
	stranger := func() net.Conn {
		conn, err := net.Dial(controlNetwork, s.listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	for range 50 {
		stranger() // Stays silent.
	}
	garbage := stranger()
	_, err := garbage.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, garbage) // Ends when the server hangs up.

	for entry, want := range map[string]string{
		"GOMPI_SECRET=0123": auth.ErrSecret.Error(),
		"GOMPI_SECRET=xyz":  "GOMPI_SECRET is missing or damaged",
		"GOMPI_RANK=":       "is not a rank",
		"GOMPI_RANK=2":      "has no rank 2",
		"GOMPI_RANK=0":      "rank 0 has already joined",
	} {
		_, err := Join(append(s.Environ(1), entry), Options{})
		assert.ErrorContains(t, err, want)
	}

	jobs[1] = join(t, s, 1)
	together(jobs, func(_ int, job Job) {
		_, err := job.Exchange(nil)
		assert.NoError(t, err)
	})
	assert.Nil(t, s.Verdict())
}

func TestStoppedRankHoldsUpNobody(t *testing.T) {
	s := listen(t, 3)
	stopped, err := DialOnHost(s.listener.Addr().String(), s.Secret, 2)
	require.NoError(t, err)
	defer stopped.Close()
	sender, receiver := join(t, s, 0), join(t, s, 1)
	for range 16 {
		require.NoError(t, sender.Broadcast(make([]byte, MaxPayload)))
		assert.Len(t, next(t, receiver).Notice, MaxPayload)
	}
	require.NoError(t, sender.Leave())
}

func TestBrokenConnectionFailsTheJob(t *testing.T) {
	for want, last := range map[string][]byte{
		"without leaving the job":  nil,
		"malformed control frame":  bytes.Repeat([]byte{0xff}, headerSize),
		"unexpected control frame": frame{kind: kindWelcome}.appendTo(nil),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := listen(t, 2)
			conn, err := DialOnHost(s.listener.Addr().String(), s.Secret, 1)
			require.NoError(t, err)
			_, err = conn.Write(last)
			require.NoError(t, err)
			conn.Close()
			e := next(t, join(t, s, 0))
			assert.Equal(t, 1, e.From)
			assert.ErrorContains(t, e.Failure, want)
		})
	}
}

func TestLostRelay(t *testing.T) {
	_, relays, uplinks := relayed(t, 4)
	near, gone, far := join(t, relays[0].Server, 0), join(t, relays[1].Server, 1), join(t, relays[1].Server, 3)
	_, err := Join(relays[1].Environ(2), Options{})
	assert.ErrorContains(t, err, "rank 2 belongs on another host")
	require.NoError(t, gone.Leave())
	uplinks[1].Close()
	assert.EqualError(t, next(t, near).Failure, "rank 3: lost")
	assert.ErrorContains(t, next(t, far).Failure, "lost the connection to gompirun")
}

func TestRelayPassesOnExits(t *testing.T) {
	s, relays, _ := relayed(t, 2)
	job := join(t, relays[0].Server, 0)
	relays[1].Exited(1, 3, "exited with status 3")
	relays[1].Finish()
	want := &Failure{Rank: 1, Code: 3, Cause: "exited with status 3"}
	assert.Equal(t, want, next(t, job).Failure)
	assert.Equal(t, want, s.Verdict())
}

func TestLostLauncher(t *testing.T) {
	s := listen(t, 2)
	job := join(t, s, 0)
	s.Close()
	want := &Failure{Rank: Launcher, Code: 1, Cause: "lost the connection to gompirun"}
	assert.Equal(t, want, next(t, job).Failure)
	_, err := job.Exchange(nil)
	assert.Equal(t, want, err)
	assert.Equal(t, want, job.Broadcast(nil))
	assert.Equal(t, want, job.Leave())
}

// TestVerdict plays the signs of a rank's end to the hub in each order. Ranks 0
// and 1 have joined, and rank 2 has not.
func TestVerdict(t *testing.T) {
	signs := map[string]func(*hub){
		"drop":     func(h *hub) { h.drop(1, "dropped") },
		"kill":     func(h *hub) { h.exited(Failure{1, 137, "killed"}) },
		"exit0":    func(h *hub) { h.exited(Failure{1, 0, "exited"}) },
		"abort":    func(h *hub) { h.fail(1, Failure{1, 5, "aborted"}) },
		"leave":    func(h *hub) { h.leave(1) },
		"blame":    func(h *hub) { h.fail(0, Failure{1, 1, "unreachable"}) },
		"other":    func(h *hub) { h.fail(0, Failure{0, 1, "other"}) },
		"signal":   func(h *hub) { h.fail(Launcher, Failure{Launcher, 130, "signal"}) },
		"absent":   func(h *hub) { h.exited(Failure{2, 0, "exited"}) },
		"exchange": func(h *hub) { _, _ = h.contribute(0, nil) },
		"quit":     func(h *hub) { h.leave(0) },
		"wait":     func(*hub) { time.Sleep(2 * patience) },
	}
	killed, unleft := &Failure{1, 137, "killed"}, &Failure{1, 1, "exited without leaving the job"}
	unjoined := &Failure{2, 1, "exited without joining the job, while other ranks wait for it"}
	for story, want := range map[string]*Failure{
		"leave exit0 absent":    nil,
		"exchange quit leave":   nil,
		"drop kill":             killed,
		"kill drop":             killed,
		"kill":                  killed,
		"leave kill":            killed,
		"drop other kill":       killed,
		"blame other drop kill": killed,
		"blame kill":            killed,
		"drop exit0":            unleft,
		"exit0 drop":            unleft,
		"drop wait kill":        {1, 1, "dropped"},
		"kill abort drop":       {1, 5, "aborted"},
		"blame leave exit0":     {1, 1, "unreachable"},
		"other drop kill":       {0, 1, "other"},
		"drop signal kill":      {Launcher, 130, "signal"},
		"absent exchange":       unjoined,
		"exchange absent":       unjoined,
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHub(3)
			reports := 0
			h.patience, h.report = patience, func(Failure) {
				reports++
				assert.False(t, closed(h.failed), "the report comes first")
			}
			for rank := range 2 {
				_, err := h.join(rank)
				require.NoError(t, err)
			}
			for sign := range strings.FieldsSeq(story) {
				signs[sign](h)
			}
			assert.Equal(t, want, h.verdict(), story)
			assert.Equal(t, want != nil, reports == 1, story)
		})
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(frame{kind: kindCard, rank: 3, data: []byte("card")}.appendTo(nil))
	f.Add(eventFrame((&Failure{Launcher, -3, "cause"}).event()).appendTo(nil))
	f.Add(frame{kind: kindNotice, rank: 4}.appendTo(nil))
	f.Add(appendNumbers([]byte{byte(kindNotice)}, 0, 0, 0, -1))
	f.Add(appendNumbers([]byte{byte(kindNotice)}, 0, 0, 0, MaxPayload))
	f.Fuzz(func(t *testing.T, wire []byte) {
		const size = 4
		r := bytes.NewReader(wire)
		got, err := readFrame(r, size)
		require.LessOrEqual(t, len(got.data), MaxPayload)
		if err == nil {
			require.True(t, Launcher <= got.rank && got.rank < size)
			require.Equal(t, wire[:len(wire)-r.Len()], got.appendTo(nil))
		}
	})
}

// FuzzRelayFrames gives a hub any frames from a relay.
func FuzzRelayFrames(f *testing.F) {
	var story []byte
	for _, k := range []kind{kindJoin, kindCard, kindNotice, kindDrop, kindExit, kindFailure, kindLeave} {
		story = frame{kind: k, from: 1, rank: 1, data: []byte("x")}.appendTo(story)
	}
	f.Add(story)
	f.Fuzz(func(t *testing.T, wire []byte) {
		s := newServer(Layout{Size: 2})
		s.hub.patience = 0
		_ = s.Attach(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(wire), io.Discard}, []int{0, 1})
		if f := s.Verdict(); f != nil {
			require.True(t, Launcher <= f.Rank && f.Rank < 2)
		}
	})
}
