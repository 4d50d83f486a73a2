package taskgraph_test

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tg "github.com/gompi/gompi/api/taskgraph"
	"github.com/gompi/gompi/internal/systest"
)

func needProgram(t *testing.T, name string) {
	_, err := exec.LookPath(name)
	systest.Need(t, err)
}

func TestWrongConnectionsDoNotCompile(t *testing.T) {
	const path = "testdata/miswired.go"
	needProgram(t, "go")
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	var want, got []string
	for i, line := range strings.Split(string(source), "\n") {
		if strings.Contains(line, "// wrong") {
			want = append(want, strconv.Itoa(i+1))
		}
	}
	out, err := exec.Command("go", "build", "-gcflags=-e", path).CombinedOutput()
	require.Error(t, err)
	for _, match := range regexp.MustCompile(`miswired\.go:(\d+):`).FindAllStringSubmatch(string(out), -1) {
		got = append(got, match[1])
	}
	assert.Equal(t, want, slices.Compact(got), "%s", out)
}

// Graphviz itself reads the drawing, and shows names as they are.
func TestWriteDot(t *testing.T) {
	const odd = `a "b" <c> & {d|e} \N 100%`
	needProgram(t, "dot")
	g := tg.New(nil)
	in, loop, out := tg.NewEdge[int, int](g, "in"), tg.NewEdge[int, int](g, odd), tg.NewEdge[int, int](g, "")
	first, second := tg.NewTemplate[int](g, "first"), tg.NewTemplate[int](g.Part("outer").Part(odd), odd)
	tg.Read(first, in)
	tg.Read(first, loop)
	tg.Emit(first, loop)
	tg.Take(second, loop)
	tg.Emit(second, out)
	var source strings.Builder
	require.NoError(t, g.WriteDot(&source))

	var warnings strings.Builder
	dot := exec.Command("dot", "-Tsvg")
	dot.Stdin, dot.Stderr = strings.NewReader(source.String()), &warnings
	svg, err := dot.Output()
	require.NoError(t, err, "%s\n%s", &warnings, &source)
	assert.NotContains(t, warnings.String(), "Warning")
	found := map[string][]string{}
	for d := xml.NewDecoder(strings.NewReader(string(svg))); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		if e, ok := token.(xml.StartElement); ok && (e.Name.Local == "text" || e.Name.Local == "title") {
			var text string
			require.NoError(t, d.DecodeElement(&text, &e))
			found[e.Name.Local] = append(found[e.Name.Local], text)
		}
	}
	texts := slices.DeleteFunc(found["text"], func(s string) bool { return strings.TrimSpace(s) == "" })
	assert.ElementsMatch(t, []string{"outer", "outer/" + odd, "in", odd, "first", odd, odd, odd}, texts)
	arrows := slices.DeleteFunc(found["title"], func(s string) bool { return !strings.Contains(s, "->") })
	assert.ElementsMatch(t, []string{"e0->t0:n", "t0:s->t0:n", "t0:s->t1:n", "t1:s->e2"}, arrows)
}
