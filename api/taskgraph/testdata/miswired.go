// Package miswired has a mistake on each line that says so, and none elsewhere.
package miswired

import tg "github.com/gompi/gompi/api/taskgraph"

func component(*tg.Edge[int, string]) {}

func build(g *tg.Graph, t *tg.Task) {
	words, numbers := tg.NewEdge[int, string](g, "words"), tg.NewEdge[int, float64](g, "numbers")
	named := tg.NewEdge[string, string](g, "named")
	tt := tg.NewTemplate[int](g, "task")
	in, out := tg.Read(tt, words), tg.Emit(tt, named)
	tg.Send(t, in.Get(t), out.To("key"), words.To(1))
	component(words)

	tg.Read(tt, named)                                         // wrong key
	tg.Take(tt, named)                                         // wrong key
	tg.Reduce(tt, words, func(a, _ int) int { return a }, nil) // wrong value
	tg.Send(t, "value", out.To(1))                             // wrong key
	tg.Move(t, 1.5, out.To("key"))                             // wrong value
	tg.Share(t, in.Get(t), out.To("key"), numbers.To(1))       // wrong value
	var _ float64 = in.Get(t)                                  // wrong value
	tg.Send(t, "value", in.To(1))                              // wrong direction
	tt.Body = func(*tg.Task, string) error { return nil }      // wrong key
	component(numbers)                                         // wrong value
}
