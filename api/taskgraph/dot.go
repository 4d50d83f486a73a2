package taskgraph

import (
	"fmt"
	"html"
	"io"
	"strings"
)

// WriteDot draws the whole graph in the language of Graphviz. A template is a box
// with its inputs above and its outputs below, and a part is a cluster. An edge that
// lacks outputs or inputs starts or ends at a point.
func (g *Graph) WriteDot(w io.Writer) error {
	var b strings.Builder
	b.WriteString("digraph {\n\tnode [shape=plain]\n")
	g.drawPart(&b, g.seed.part, "\t")
	tails, heads := make([][]string, len(g.edges)), make([][]string, len(g.edges))
	for _, t := range g.templates {
		n := t.describe()
		g.addPorts(tails, n.outputs, "t%d:out%d:s")
		g.addPorts(heads, n.inputs, "t%d:in%d:n")
	}
	for id := range g.edges {
		if (tails[id] == nil) != (heads[id] == nil) {
			point := []string{fmt.Sprint("e", id)}
			fmt.Fprintf(&b, "\t%s [shape=point]\n", point[0])
			if tails[id] == nil {
				tails[id] = point
			} else {
				heads[id] = point
			}
		}
		for _, tail := range tails[id] {
			for _, head := range heads[id] {
				fmt.Fprintf(&b, "\t%s -> %s\n", tail, head)
			}
		}
	}
	b.WriteString("}\n")
	_, err := io.WriteString(w, b.String())
	return err
}

// addPorts adds the name of each terminal to the list of its edge.
func (p *plan) addPorts(byEdge [][]string, terminals []*terminal, format string) {
	for _, t := range terminals {
		if t.edge.plan == p {
			byEdge[t.edge.id] = append(byEdge[t.edge.id], fmt.Sprintf(format, t.node.id, t.index))
		}
	}
}

func (p *plan) drawPart(b *strings.Builder, part *Graph, indent string) {
	for _, t := range p.templates {
		if n := t.describe(); n.part == part {
			fmt.Fprintf(b, `%st%d [label=<<table cellborder="0">%s<tr><td>%s</td></tr>%s</table>>]`+"\n",
				indent, n.id, drawPorts("in", n.inputs), label(n.name), drawPorts("out", n.outputs))
		}
	}
	for id, child := range p.parts {
		if child.parent == part {
			fmt.Fprintf(b, "%ssubgraph cluster%d {\n%[1]s\tlabel=<%[3]s>\n", indent, id, label(child.name))
			p.drawPart(b, child, indent+"\t")
			fmt.Fprintf(b, "%s}\n", indent)
		}
	}
}

func drawPorts(side string, terminals []*terminal) string {
	if len(terminals) == 0 {
		return ""
	}
	var cells strings.Builder
	for _, t := range terminals {
		fmt.Fprintf(&cells, `<td port="%s%d">%s</td>`, side, t.index, label(t.edge.name))
	}
	return `<tr><td><table border="0" cellborder="1"><tr>` + cells.String() + "</tr></table></td></tr>"
}

// label returns a name as text for an HTML-like label, which must not be empty, and
// in which a backslash still starts an escape.
func label(name string) string {
	visible := strings.Map(func(r rune) rune { return max(r, ' ') }, name)
	if visible == "" {
		return " "
	}
	return strings.ReplaceAll(html.EscapeString(visible), `\`, `\\`)
}
