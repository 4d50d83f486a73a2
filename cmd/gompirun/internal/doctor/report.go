package doctor

import (
	"fmt"
	"strings"
)

// A report is what a visit has found.
type report struct {
	title    string
	findings []finding
}

// A finding is "ok", a "note" on something that is merely absent or off, or a "PROBLEM".
type finding struct{ verdict, subject, text string }

const bad = "PROBLEM"

func (r *report) good(subject, text string) { r.add("ok", subject, text) }
func (r *report) note(subject, text string) { r.add("note", subject, text) }

func (r *report) problem(subject, text, fix string) { r.add(bad, subject, text+"\nfix: "+fix) }

func (r *report) add(verdict, subject, text string) {
	r.findings = append(r.findings, finding{verdict, subject, text})
}

func (r *report) problems() (n int) {
	for _, f := range r.findings {
		if f.verdict == bad {
			n++
		}
	}
	return n
}

func (r *report) String() string {
	var b strings.Builder
	fmt.Fprintln(&b, r.title)
	for _, f := range r.findings {
		for line := range strings.SplitSeq(f.text, "\n") {
			fmt.Fprintf(&b, "  %-7s  %-18s  %s\n", f.verdict, f.subject, line)
			f.verdict, f.subject = "", ""
		}
	}
	return b.String()
}
