// Package abitest checks Go's mirrors of C declarations against the system's
// headers, by having the C compiler evaluate assertions about them.
package abitest

import (
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gompi/gompi/internal/systest"
)

// A Check collects assertions about some headers.
type Check struct {
	includes, source strings.Builder
}

// New starts a check against headers such as "rdma/ib_user_verbs.h".
func New(headers ...string) *Check {
	c := new(Check)
	for _, h := range append(headers, "stddef.h") {
		fmt.Fprintf(&c.includes, "#include <%s>\n", h)
	}
	return c
}

// Equal asserts the value of each C expression.
func (c *Check) Equal(values map[string]uint64) {
	for expr, value := range values {
		fmt.Fprintf(&c.source, "_Static_assert((%s) == %dULL, \"Go has %[2]d\");\n", expr, value)
	}
}

// Struct asserts that T and the C struct have one size, and [Prefix].
func Struct[T any](c *Check, name string) {
	c.Equal(map[string]uint64{"sizeof(struct " + name + ")": uint64(reflect.TypeFor[T]().Size())})
	Prefix[T](c, name)
}

// Prefix asserts the offset and size of each named field of T in the C struct.
// A field's name there is its own in snake case, or else is given by a tag with
// the key c, where a dash stands for none.
func Prefix[T any](c *Check, name string) {
	for field := range reflect.TypeFor[T]().Fields() {
		member, tagged := field.Tag.Lookup("c")
		if !tagged {
			member = snake(field.Name)
		}
		if member == "_" || member == "-" {
			continue
		}
		c.Equal(map[string]uint64{
			fmt.Sprintf("offsetof(struct %s, %s)", name, member):      uint64(field.Offset),
			fmt.Sprintf("sizeof(((struct %s *)0)->%s)", name, member): uint64(field.Type.Size()),
		})
	}
}

var (
	wordStart  = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	acronymEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
)

func snake(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(acronymEnd.ReplaceAllString(name, "${1}_$2"), "${1}_$2"))
}

// Run compiles the assertions. It skips, except in CI, if the compiler or the
// headers are missing.
func (c *Check) Run(t *testing.T) {
	t.Helper()
	compile := func(source string) ([]byte, error) {
		cc := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-x", "c", "-")
		cc.Stdin = strings.NewReader(source)
		return cc.CombinedOutput()
	}
	if out, err := compile(c.includes.String()); err != nil {
		systest.Need(t, fmt.Errorf("needs a C compiler and the headers: %w\n%s", err, out))
	}
	out, err := compile(c.includes.String() + c.source.String())
	require.NoError(t, err, "%s", out)
}
