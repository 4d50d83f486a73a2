package test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A page is a file of the manual, by its path from the module's directory.
type page string

func manual() []page {
	pages := []page{"README.md"}
	for _, file := range must(filepath.Glob(filepath.Join(root, "docs", "*.md"))) {
		pages = append(pages, page("docs/"+filepath.Base(file)))
	}
	return pages
}

func (p page) text() string { return string(must(os.ReadFile(filepath.Join(root, string(p))))) }

// A block is fenced text.
type block struct {
	language, text string
	// lead is the prose since the block before, and line that of the text's start.
	lead string
	line int
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func (p page) blocks() (blocks []block) {
	text, end := p.text(), 0
	for _, m := range fenced.FindAllStringSubmatchIndex(text, -1) {
		blocks = append(blocks, block{text[m[2]:m[3]], text[m[4]:m[5]], text[end:m[0]], 1 + strings.Count(text[:m[4]], "\n")})
		end = m[1]
	}
	return blocks
}

var wholeFile = regexp.MustCompile(`(?m)^package \w+$`)

func (b block) isFile() bool { return b.language == "go" && wholeFile.MatchString(b.text) }

// given declares what a page's fragments of Go take for granted, beside world and ctx.
var given = map[page]string{
	"docs/libraries.md": "var (m, t []float64; rows, cols int; config map[string]string; lines []string)",
	"docs/network.md":   "var env *mpi.Env",
	"docs/profiling.md": "var (halo *mpi.Comm; assemble func())",
	"docs/runtimes.md":  "var (data []byte; buf, buf2 []float64)",
	"docs/settings.md":  "var solve func(*mpi.Comm) error",
	"docs/streams.md": `var (solve func(*mpi.Comm) error; pack, interior, boundary func() error; s *mpi.Stream
		c *mpi.Comm; in, out []float64; left, right int; a, b mpi.Request)`,
	"docs/tutorial.md": "var (buf []float64; quit chan struct{})",
	"docs/windows.md":  "var (src []float64; n, target, offset int)",
}

// fragmentImports are the packages that fragments may use without importing them.
var fragmentImports = []string{
	"context", "errors", "fmt", "log", "math", "os", "runtime", "slices", "strings", "testing", "time",
	module + "/api/mpi", module + "/api/mpi/value", module + "/api/rpc", module + "/api/taskgraph",
	module + "/progress", module + "/packetpool",
}

// fragments joins the page's Go code, other than whole files, into one. Statements
// go into one function, where each block sees the names of those before it.
func (p page) fragments() string {
	var declarations, statements, ends strings.Builder
	for _, path := range fragmentImports {
		fmt.Fprintf(&declarations, "import %q\n", path)
	}
	fmt.Fprintf(&declarations, "var (world *mpi.Comm; ctx context.Context)\n%s\n", given[p])
	for _, b := range p.blocks() {
		if b.language != "go" || b.isFile() {
			continue
		}
		text := fmt.Sprintf("//line %s:%d\n%s", p, b.line, b.text)
		if _, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+text, 0); err == nil {
			declarations.WriteString(text)
		} else {
			statements.WriteString("{\n" + text)
			ends.WriteString("}\n")
		}
	}
	return fmt.Sprintf("package p\n%sfunc _() error {\n%s%sreturn nil\n}", &declarations, &statements, &ends)
}

func TestManualCompiles(t *testing.T) {
	exports := map[string]string{}
	list := append([]string{"list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, fragmentImports...)
	for _, line := range goCommand(t, root, list...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	positions := token.NewFileSet()
	imports := importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	check := func(report func(error), sources ...string) {
		var files []*ast.File
		for _, source := range sources {
			file, err := parser.ParseFile(positions, "", source, 0)
			require.NoError(t, err)
			files = append(files, file)
		}
		_, _ = (&types.Config{Importer: imports, Error: report}).Check("p", positions, files, nil) // It has reported.
	}
	for _, p := range manual() {
		check(func(err error) {
			assert.Regexp(t, "and not used", err, "a name that a fragment takes for granted belongs in the table given")
		}, p.fragments())

		var program []string
		for _, b := range p.blocks() {
			if !b.isFile() {
				continue
			}
			if !strings.Contains(b.text, `"testing"`) { // A test belongs to the program before it.
				program = nil
			}
			program = append(program, fmt.Sprintf("//line %s:%d\n%s", p, b.line, b.text))
			check(func(err error) { t.Error(err) }, program...)
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func (p page) prose() string { return fenced.ReplaceAllString(p.text(), "") }

func (p page) anchors() (anchors []string) {
	for _, m := range heading.FindAllStringSubmatch(p.prose(), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return anchors
}

func TestManualLinks(t *testing.T) {
	code := regexp.MustCompile("`[^`]*`")
	for _, p := range manual() {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(p.prose(), ""), -1) {
			target := p
			if m[1] != "" {
				target = page(filepath.Join(filepath.Dir(string(p)), m[1]))
			}
			if _, err := os.Stat(filepath.Join(root, string(target))); assert.NoError(t, err, "a link in %s", p) && m[2] != "" {
				assert.Contains(t, target.anchors(), m[2], "a link from %s to %s", p, target)
			}
		}
	}
}
