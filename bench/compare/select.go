package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// selectRows returns the rows that args name, in that order and once each.
func selectRows(args []string) ([]row, error) {
	if len(args) == 0 {
		args = []string{""} // A prefix of every name.
	}
	var selected []row
	for _, arg := range args {
		rows, err := lookUp(arg)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			if !slices.ContainsFunc(selected, func(s row) bool { return s.name == r.name }) {
				selected = append(selected, r)
			}
		}
	}
	return selected, nil
}

var adHoc = regexp.MustCompile(`^(shm|tcp) [1-9]\d* [a-z]+( [a-z]+=[^ ,]+)*$`)

func lookUp(arg string) ([]row, error) {
	if words := strings.Fields(arg); len(words) > 1 {
		command := strings.Join(words, " ")
		if !adHoc.MatchString(command) {
			return nil, fmt.Errorf(`%q is not "shm|tcp RANKS CASE [key=value...]" with one value for each key`, arg)
		}
		return []row{newRow(command, command, target{})}, nil
	}
	// The first rule that matches any row decides.
	for _, matches := range []func(row) bool{
		func(r row) bool { return r.name == arg || r.benchmark() == arg },
		func(r row) bool { return r.standard && strings.HasPrefix(r.name, arg) },
		func(r row) bool { return strings.HasPrefix(r.name, arg) },
	} {
		if rows := slices.DeleteFunc(allRows(), func(r row) bool { return !matches(r) }); len(rows) > 0 {
			return rows, nil
		}
	}
	return nil, fmt.Errorf("no row matches %q; -list shows them", arg)
}
