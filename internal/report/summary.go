package report

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// summary returns a few lines for a terminal.
func (d *digest) summary() string {
	const rows = 5
	var b strings.Builder
	fmt.Fprintf(&b, "profile of %s: %s on %s, %s, %.0f%% in communication\n",
		plain(d.Program), plural(len(d.Ranks), "rank"), plural(d.Hosts, "host"), duration(d.Elapsed), 100*d.Share)
	if len(d.Costs) > 0 {
		w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "  operation\tcommunicator\tcalls\tbytes\ttime, all ranks")
		for _, c := range d.Costs[:min(len(d.Costs), rows)] {
			comm := c.Comm
			if c.Label != "" {
				comm = fmt.Sprintf("%s (%s)", c.Label, c.Comm)
			}
			fmt.Fprintf(w, "  %s\t%s\t%d\t%s\t%s\n", plain(title(c.Kind, c.Name)), plain(comm), c.Calls, size(c.Bytes), duration(c.Time))
		}
		w.Flush()
	}
	for _, finding := range d.Findings {
		fmt.Fprintf(&b, "  %s\n", finding)
	}
	return b.String()
}

func title(kind, name string) string {
	if kind == "" {
		return name
	}
	return kind + " " + name
}

// plain escapes whatever a terminal might obey.
func plain(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return quoted[1 : len(quoted)-1]
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// duration rounds to three figures.
func duration(d time.Duration) string {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprint(bytes, " B")
	}
	value, prefix := float64(bytes)/(1<<10), 0
	for ; value >= 1<<10; prefix++ {
		value /= 1 << 10
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[prefix])
}
