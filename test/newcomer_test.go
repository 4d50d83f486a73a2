//go:build !race

// The test below runs only other programs, in which the race detector has no part.

package test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/systest"
)

// A newcomer types what the manual says, in a directory outside the checkout, with no
// C toolchain, no network and an empty module cache.
type newcomer struct {
	t        *testing.T
	dir, bin string
	environ  []string
}

func arrive(t *testing.T, environ ...string) *newcomer {
	n := &newcomer{t: t, dir: t.TempDir(), bin: t.TempDir()}
	n.environ = append([]string{
		"GOBIN=" + n.bin, "PATH=" + n.bin + ":" + os.Getenv("PATH"), "CGO_ENABLED=0", "CC=/no/compiler",
		"GOFLAGS=-modcacherw -vet=off", "GOWORK=off", "GOTOOLCHAIN=local", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=none",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=true",
	}, environ...)
	return n
}

func (n *newcomer) shell(script string) []string {
	n.t.Helper()
	j := command(n.t, "sh", "-ec", script).with(n.environ...)
	j.Dir = n.dir
	return j.succeed()
}

var fileName = regexp.MustCompile("as `([\\w/]+\\.go)`:\\s*$")

// follow saves the files, runs the commands, and compares their output with any text
// that comes next.
func (n *newcomer) follow(blocks []block) {
	var output []string
	for _, b := range blocks {
		switch {
		case b.isFile():
			name := fileName.FindStringSubmatch(b.lead)
			require.NotNil(n.t, name, "the file at line %d has no name", b.line)
			path := filepath.Join(n.dir, name[1])
			require.NoError(n.t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(n.t, os.WriteFile(path, []byte(b.text), 0o600))
		case b.language == "sh":
			output = n.shell(b.text)
		case b.language == "text":
			assert.ElementsMatch(n.t, strings.Split(strings.TrimSpace(b.text), "\n"), output)
		}
	}
}

func TestNewcomer(t *testing.T) {
	readme := page("README.md").blocks()
	firstRun := readme[:1+slices.IndexFunc(readme, func(b block) bool { return b.language == "text" })]
	require.NotEmpty(t, firstRun)

	// A module cache's downloads are laid out as a proxy's files are.
	proxy := func(cache string) string { return "GOPROXY=file://" + filepath.Join(cache, "cache", "download") }
	// Building has fetched only a part of the module graph.
	systest.Need(t, exec.Command("go", "-C", root, "mod", "download").Run())
	dependencies := goCommand(t, root, "env", "GOMODCACHE")[0]
	cache, repository := filepath.Join(t.TempDir(), "modules"), t.TempDir()

	fromGit := arrive(t, "GOMODCACHE="+cache, proxy(dependencies), "GONOPROXY="+module, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"REPOSITORY="+repository, "CHECKOUT="+root)
	fromGit.shell(`
		export GIT_DIR="$REPOSITORY"
		git init -q --bare
		git -C "$CHECKOUT" --work-tree=. add -A
		git tag v0.1.0 "$(git -c user.name=test -c user.email=test@example.test commit-tree -m Snapshot "$(git write-tree)")"
		git update-ref HEAD v0.1.0`)
	fromGit.follow(firstRun)

	// That has left a module zip. The cache keeps its path, so that nothing is compiled twice.
	zips := cache + ".old"
	require.NoError(t, os.Rename(cache, zips))
	fromZip := arrive(t, "GOMODCACHE="+cache, proxy(zips))
	fromZip.follow(firstRun)
	fromZip.follow(page("docs/tutorial.md").blocks())

	fromZip.shell("go build -o app")
	app, launcher := filepath.Join(fromZip.dir, "app"), filepath.Join(fromZip.bin, "gompirun")
	requireStatic(t, app)
	requireStatic(t, launcher)
	eachTransport(t, func(t *testing.T, transport string) {
		j := command(t, launcher, "-n", "3", "-transport", transport, app).with("PATH=") // It needs no go command.
		assert.Contains(t, j.succeed(), "rank 2 of 3 has the sum 3")
	})
}

func requireStatic(t *testing.T, path string) {
	if runtime.GOOS != "linux" {
		return
	}
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.False(t, slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "%s is not static", path)
}
