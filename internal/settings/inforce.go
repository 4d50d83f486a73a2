package settings

import (
	"cmp"

	"github.com/gompi/gompi/internal/bootstrap"
)

// A Variable is a setting as a user would write it. Unless it is set, it has its default.
type Variable struct {
	Name, Value string
	Set         bool
}

// InForce lists every setting under environ. It does not check them.
func InForce(environ []string) (all []Variable) {
	for _, r := range table {
		text := bootstrap.Getenv(environ, r.variable)
		all = append(all, Variable{r.variable, cmp.Or(text, r.initial), text != ""})
	}
	return all
}
