package launch

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// collect returns what ranks that write to the given pipes put out together.
// The pipes stay open, as if a process outside the job held them.
func collect(t *testing.T, ranks int, tag bool, write func(pipes []*os.File)) string {
	var got bytes.Buffer
	k := &sink{w: &got}
	o := &output{stdout: k, stderr: k, tag: tag}
	pipes := make([]*os.File, ranks)
	for rank := range pipes {
		w, err := o.pipe(&stream{sink: k, tag: o.tagOf(rank)})
		require.NoError(t, err)
		defer w.Close()
		pipes[rank] = w
	}
	o.start(func(err error) { assert.NoError(t, err) })
	write(pipes)
	o.drain(nil)
	for _, s := range o.streams {
		assert.Less(t, cap(s.held), 2*maxLine)
	}
	return got.String()
}

func put(t *testing.T, w *os.File, text string) {
	_, err := w.WriteString(text)
	assert.NoError(t, err)
}

func TestLinesNeverMix(t *testing.T) {
	const ranks = 4
	var want [ranks]string
	got := collect(t, ranks, true, func(pipes []*os.File) {
		var wg sync.WaitGroup
		for rank, w := range pipes {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(1, uint64(rank)))
				lines := make([]string, 200)
				for i := range lines {
					lines[i] = strings.Repeat(string(rune('a'+rank)), rng.IntN(1<<rng.IntN(16)))
				}
				lines[100] = strings.Repeat("x", 3*maxLine)
				want[rank] = strings.Join(lines, "\n") + "end"
				for text := want[rank]; text != ""; {
					n := min(len(text), 1+rng.IntN(20000))
					put(t, w, text[:n])
					text = text[n:]
				}
			})
		}
		wg.Wait()
	})
	for rank := range ranks {
		var own strings.Builder
		for line := range strings.Lines(got) {
			if text, ok := strings.CutPrefix(line, fmt.Sprintf("[%d] ", rank)); ok {
				own.WriteString(text)
			}
		}
		assert.True(t, own.String() == want[rank]+"\n", "rank %d's lines differ", rank)
	}
}

func TestOneWritersBytesPassUnchanged(t *testing.T) {
	const text = "\x00\xff\r\n\nno newline"
	assert.Equal(t, text, collect(t, 2, false, func(pipes []*os.File) { put(t, pipes[1], text) }))
}

func TestStalledLongLineYields(t *testing.T) {
	t.Parallel()
	long, many := strings.Repeat("a", 2*maxLine), strings.Repeat("b\n", maxLine)
	got := collect(t, 2, false, func(pipes []*os.File) {
		put(t, pipes[0], long)
		put(t, pipes[1], many) // More than a pipe holds.
		put(t, pipes[0], "a\n")
	})
	assert.Equal(t, len(long)+1, strings.Count(got, "a"))
	assert.Equal(t, maxLine, strings.Count(got, "b\n"))
	assert.False(t, strings.Contains(got, "ab"))
}
