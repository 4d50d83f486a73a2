package report

import (
	"bytes"
	"fmt"
	"image/png"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/profile"
)

// ringOf returns the profile of a job in which rank i sends i+1 KiB to the next.
func ringOf(ranks, slow int) *profile.Profile {
	p := &profile.Profile{Version: profile.Version, Program: "ring"}
	for i := range ranks {
		r := profile.Rank{Rank: i, Host: fmt.Sprint("n", i/16), State: profile.Closed, Elapsed: time.Second, Communicating: 700 * time.Millisecond}
		if i == slow {
			r.Communicating = 100 * time.Millisecond
		}
		r.Peers = []profile.Peer{{Rank: (i + 1) % ranks, Transport: "tcp", Messages: 1, Sent: int64(i+1) << 10}}
		r.Communicators = []profile.Communicator{{Name: "world", Size: ranks, Operations: []profile.Operation{
			{Name: "Barrier", Calls: 1, Time: r.Communicating - time.Millisecond},
			{Name: "Send", Class: 1 << 20, Calls: 1, Bytes: r.Peers[0].Sent, Time: time.Millisecond},
		}}}
		p.Ranks = append(p.Ranks, r)
	}
	return p
}

func (b *browser) show(p *profile.Profile) {
	path := filepath.Join(b.t.TempDir(), reportFile)
	require.NoError(b.t, digestOf(p).writePage(path))
	b.open(path)
}

// row returns the first cells of a table's first row.
func (b *browser) row(table string, cells int) string {
	return b.text(fmt.Sprintf(`[...$(%q).tBodies[0].rows[0].cells].slice(0, %d).map(c => c.textContent).join("|")`, table, cells))
}

// point moves the pointer to a cell of a chart that has so many on each side, and
// returns what the page then says.
func (b *browser) point(chart string, row, column, side int) string {
	const left, top, plot, whole = 52, 24, 512, 580
	cell := plot / float64(side)
	b.mouse("#"+chart, (left+(float64(column)+0.5)*cell)/whole, (top+(float64(row)+0.5)*cell)/whole, false)
	return b.text(fmt.Sprintf(`$("%s-detail").textContent`, chart))
}

func TestPageInABrowser(t *testing.T) {
	b := newBrowser(t)
	step := func(name string, f func(t *testing.T)) {
		t.Run(name, func(t *testing.T) { b.t = t; f(t) })
	}
	step("256 ranks", func(t *testing.T) {
		b.show(ringOf(256, 77))
		assert.Contains(t, b.text(`document.body.innerText`), "Rank 77 is the slowest: 900ms outside communication")
		assert.Equal(t, "true", b.text(`String(document.documentElement.scrollWidth <= innerWidth && $("time").getBoundingClientRect().bottom < innerHeight)`))
		picture, err := png.Decode(bytes.NewReader(b.screenshot()))
		require.NoError(t, err)
		longestRed := 0 // The slow rank's bar stands out.
		for y := range picture.Bounds().Dy() {
			for x, run := 0, 0; x < picture.Bounds().Dx(); x++ {
				if r, g, _, _ := picture.At(x, y).RGBA(); r > 3*g {
					run++
				} else {
					run = 0
				}
				longestRed = max(longestRed, run)
			}
		}
		assert.Greater(t, longestRed, 400)

		assert.Equal(t, "rank 199 to rank 200: 200 KiB", b.point("heat", 199, 200, 256))
		assert.Equal(t, "rank 200 to rank 199: 0 B", b.point("heat", 200, 199, 256))
		assert.Contains(t, b.point("time", 77, 5, 256), "rank 77: 900 ms outside")

		assert.Equal(t, "Barrier|world|256|256|0 B", b.row("costs", 5))
		b.click("#filter")
		b.call("Input.insertText", object{"text": "send"}, nil)
		assert.Equal(t, "Send|world|256|256|32.1 MiB", b.row("costs", 5))
		b.click("#by-size")
		assert.Contains(t, b.row("costs", 10), "|1 MiB")
		b.click("#ranks th:nth-child(3) button")
		assert.Equal(t, "77|n4|900 ms", b.row("ranks", 3))
	})
	step("more ranks than pixels", func(t *testing.T) {
		b.show(ringOf(1030, 77))
		assert.Equal(t, "ranks 0–4 to ranks 5–9: 5 KiB", b.point("heat", 0, 1, 206))
		assert.Contains(t, b.point("time", 15, 5, 206), "rank 77:")
	})
	step("names stay text", func(t *testing.T) {
		const name = `</script><script>alert(1)</script><img src=x onerror=alert(1)><!--{{script}}`
		p := ringOf(2, -1)
		r := &p.Ranks[0]
		p.Program, p.Failure, r.Host, r.Communicators[0].Label = name, name, name, name
		r.Noise, r.Ports = []profile.Intruder{{Command: name}}, []profile.Port{{Name: name, Counters: map[string]uint64{name: 7}}}
		b.show(p)
		assert.Equal(t, "2 0", b.text(`document.scripts.length + " " + document.images.length`))
		assert.Equal(t, "Profile of "+name, b.text(`document.title`))
		assert.Equal(t, "The job failed: "+name, b.text(`$("failure").innerText`))
		assert.Equal(t, "Barrier|"+name+" (world)", b.row("costs", 2))
		assert.Equal(t, name, b.row("noise", 1))
		assert.Equal(t, name+"|"+name+"|"+name+"|7", b.row("ports", 4))
	})
	step("no rank has reported", func(t *testing.T) {
		b.show(&profile.Profile{Ranks: []profile.Rank{{State: profile.Missing}}})
		assert.Contains(t, b.text(`document.body.innerText`), "Incomplete: rank 0 did not close")
		assert.NotContains(t, b.text(`document.body.innerText`), "NaN")
	})
}
