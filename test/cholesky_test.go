package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCholesky(t *testing.T) {
	program := filepath.Join(t.TempDir(), "cholesky")
	goCommand(t, root, "build", "-o", program, "./examples/cholesky")
	eachTransport(t, func(t *testing.T, transport string) {
		lines := gompirun(t, 4, transport, program, "-n", "500", "-tile", "96", "-invert").succeed()
		assert.Regexp(t, `(?m)^residual = \S+e-1[3-9]$`, strings.Join(lines, "\n"))
	})
}

func TestOnlyCholeskyImportsGonum(t *testing.T) {
	var importers []string
	for _, line := range goCommand(t, root, "list", "-f", `{{.ImportPath}} {{.Imports}} {{.TestImports}} {{.XTestImports}}`, "./...") {
		if path, imports, _ := strings.Cut(line, " "); strings.Contains(imports, "gonum.org/") {
			importers = append(importers, path)
		}
	}
	assert.Equal(t, []string{module + "/examples/cholesky"}, importers)
}
