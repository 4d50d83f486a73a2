package test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/gompi/gompi"

// goCommand runs the go command in dir, with no C toolchain and no network.
func goCommand(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	j := command(t, "go", args...).with("CGO_ENABLED=0", "CC=/no/compiler", "GOPROXY=off", "GOWORK=off")
	j.Dir = dir
	return j.succeed()
}

func TestMainJob(t *testing.T) {
	var zeta []float64
	for _, line := range goCommand(t, root, "run", "./cmd/gompirun", "-n", "4", "./examples/cg") {
		if text, ok := strings.CutPrefix(line, "zeta = "); ok {
			zeta = append(zeta, must(strconv.ParseFloat(text, 64)))
		}
	}
	require.Len(t, zeta, 1)
	assert.InEpsilon(t, 8.5971775078648, zeta[0], 1e-10)
}

func TestAPILinksLittle(t *testing.T) {
	linked := goCommand(t, root, "list", "-deps", "./api/mpi")
	require.Contains(t, linked, module+"/progress")
	for _, path := range linked {
		assert.NotRegexp(t, `^testing|testify|yaml|ebpf|purego|^runtime/cgo|/internal/launch`, path)
		assert.False(t, forTests(path), path)
	}
}

// forTests reports whether a package is one that only tests import.
func forTests(path string) bool {
	path, ours := strings.CutPrefix(path, module+"/")
	return ours && (strings.HasPrefix(path, "test/") || strings.HasSuffix(path, "test") && path != "internal/contest")
}

// mayImport lists, for each top-level directory, those that it may import from.
var mayImport = map[string][]string{
	"api":        {"api", "progress", "profile", "transport", "internal"},
	"progress":   {"matching", "packetpool", "profile", "transport", "internal"},
	"transport":  {"transport", "packetpool", "internal"},
	"matching":   {"internal"},
	"packetpool": {"internal"},
	"internal":   {"internal", "profile", "transport"},
	"cmd":        {"cmd", "internal"},
	"doctor":     {"api", "transport", "internal"}, // It runs jobs of its own.
	"examples":   {"api", "progress", "examples"},
	"bench":      {"api", "progress", "matching", "packetpool", "transport"},
}

func TestImportsRunOneWay(t *testing.T) {
	edges := 0
	for _, line := range goCommand(t, root, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		if forTests(paths[0]) {
			continue
		}
		from, _, _ := strings.Cut(strings.TrimPrefix(paths[0], module+"/"), "/")
		if paths[0] == module+"/internal/collective" { // It lies above the engine.
			from = "api"
		} else if strings.HasSuffix(paths[0], "/doctor") {
			from = "doctor"
		}
		for _, path := range paths[1:] {
			if path, ok := strings.CutPrefix(path, module+"/"); ok {
				to, _, _ := strings.Cut(path, "/")
				assert.Contains(t, mayImport[from], to, "%s imports %s", paths[0], path)
				assert.False(t, forTests(module+"/"+path), "%s imports %s", paths[0], path)
				edges++
			}
		}
	}
	assert.NotZero(t, edges)
}
