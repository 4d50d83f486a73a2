package report

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/meter"
)

func TestOnlyASlowRankIsNamed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		ranks := 2 + random.IntN(40)
		slow := random.IntN(ranks+1) - 1
		p := ringOf(ranks, slow)
		for i := range p.Ranks {
			p.Ranks[i].Communicating += time.Duration(random.IntN(90)) * time.Millisecond
		}
		assert.Equal(t, slow, digestOf(p).Slow)
	}
}

func TestSummaryIsPlainText(t *testing.T) {
	p := ringOf(2, 1)
	p.Ranks[0].Communicators[0].Label = "a\x1b[2J\n"
	assert.Equal(t, `profile of ring: 2 ranks on 1 host, 1s, 40% in communication
  operation  communicator        calls  bytes    time, all ranks
  Barrier    a\x1b[2J\n (world)  2      0 B      798ms
  Send       a\x1b[2J\n (world)  2      3.0 KiB  2ms
  rank 1 is the slowest: 900ms outside communication, where the median rank spent 300ms
`, digestOf(p).summary())
}

// Whatever a rank reports, the collector writes sound files.
func FuzzUpdate(f *testing.F) {
	u := meter.Update{
		Rank: ringOf(2, 0).Ranks[0], Seats: []meter.Seat{{Comm: "world"}}, Names: []meter.Name{{Name: "Sendrecv"}},
		Events: []meter.Event{{Start: 1, End: 5, Band: meter.Calls, To: meter.Addressed(0, 0), From: meter.Addressed(0, 0)}},
	}
	for _, began := range []time.Duration{0, 2} {
		u.Began = began
		data, err := u.Encode()
		require.NoError(f, err)
		f.Add(data)
		f.Add(data[:len(data)-1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		files := meter.Files{Profile: t.TempDir(), Trace: filepath.Join(t.TempDir(), "trace")}
		c, err := Open(2, files)
		require.NoError(t, err)
		c.Take(1, data)
		_, err = c.Finish("")
		if _, malformed := meter.Decode(data); malformed != nil {
			require.ErrorContains(t, err, "the profile of rank 1")
		}
		for _, path := range []string{files.Trace, filepath.Join(files.Profile, profileFile)} {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.True(t, json.Valid(text), "%s", text)
		}
	})
}
