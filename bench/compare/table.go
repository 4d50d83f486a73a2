package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// columns have fixed widths, so that each row can be shown as soon as it is known.
var columns = []struct {
	title string
	width int
}{
	{"Case", 21}, {"State", 5}, {"Pairs", 5}, {"gompi", 12}, {"Best peer", 15}, {"Its value", 12},
	{"Ratio", 6}, {"Spread", 11}, {"Must", 4}, {"Aim", 4}, {"Verdict", 10},
}

// writeCells writes a line of a Markdown table. Missing cells are empty.
func writeCells(w io.Writer, cells ...string) {
	cells = append(cells, make([]string, len(columns)-len(cells))...)
	for i, c := range columns {
		cells[i] = fmt.Sprintf("%-*s", c.width, cells[i])
	}
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}

func writeHeader(w io.Writer) {
	var titles, rules []string
	for _, c := range columns {
		titles, rules = append(titles, c.title), append(rules, strings.Repeat("-", c.width))
	}
	writeCells(w, titles...)
	writeCells(w, rules...)
}

func writeRow(w io.Writer, r row, pairs []pair) {
	name := r.name
	for _, s := range summarize(pairs) {
		must, aim := r.target.must, r.target.aim(s.state)
		writeCells(w, name, string(s.state), strconv.Itoa(s.pairs),
			formatValue(s.gompi), s.peer.config, formatValue(s.peer),
			fmt.Sprintf("%.2f×", s.ratio), fmt.Sprintf("%.2f–%.2f", s.lowest, s.highest),
			formatGoal(must), formatGoal(aim), verdict(s.ratio, must, aim))
		name = ""
	}
}

func writeFailure(w io.Writer, r row) { writeCells(w, r.name, "", "0", "**failed**") }

// formatValue shows at least three digits.
func formatValue(r result) string {
	if r.value == 0 {
		return ""
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(r.value))))
	return fmt.Sprintf("%.*f %s", decimals, r.value, strings.Replace(r.unit, "us", "µs", 1))
}

func formatGoal(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprint(ratio)
}

func verdict(ratio, must, aim float64) string {
	switch {
	case must == 0:
		return ""
	case ratio < must:
		return "**missed**"
	case aim == 0 || ratio < aim:
		return "must met"
	}
	return "aim met"
}

func listRows(w io.Writer) {
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, r := range allRows() {
		set := "if named"
		if r.standard {
			set = "standard"
		}
		fmt.Fprintf(tw, "%s\t%s\t%s\n", r.name, set, strings.Join(slices.Concat(r.env, r.command), " "))
	}
	tw.Flush()
}
