package hang

import (
	"fmt"
	"slices"
	"strings"
)

// blocks reports whether only a call of the entry's peer can end its wait.
func (e Entry) blocks() bool {
	return e.State == Stuck && !e.Optional && e.Kind != Other && e.Kind != Reply && e.Peer != Any
}

// cycles describes cycles of waits, of which no two share an actor. It finds one
// if there is any.
func cycles(ranks []Testimony) (lines []string) {
	var actors []Actor
	awaits, threaded := map[Actor][]Actor{}, false
	for _, t := range ranks {
		for _, it := range t.Items {
			if it.blocks() {
				actors, awaits[it.From] = append(actors, it.From), append(awaits[it.From], it.To)
				threaded = threaded || it.From.Slot != 0
			}
		}
	}
	var path []Actor
	onPath, done := map[Actor]int{}, map[Actor]bool{}
	var visit func(Actor)
	visit = func(a Actor) {
		if done[a] {
			return
		}
		if start, ok := onPath[a]; ok {
			if cycle := path[start:]; !slices.ContainsFunc(cycle, func(b Actor) bool { return done[b] }) {
				lines = append(lines, describeCycle(cycle, threaded))
				for _, b := range cycle {
					done[b] = true
				}
			}
			return
		}
		onPath[a], path = len(path), append(path, a)
		for _, next := range awaits[a] {
			visit(next)
		}
		done[a], path = true, path[:len(path)-1]
	}
	for _, a := range actors {
		visit(a)
	}
	return lines
}

func describeCycle(cycle []Actor, threaded bool) string {
	const ends = 4
	var names []string
	for _, a := range append(slices.Clip(cycle), cycle[0]) {
		name := fmt.Sprint("rank ", a.Rank)
		if threaded {
			name += fmt.Sprint(" thread ", a.Slot)
		}
		names = append(names, name)
	}
	if hidden := len(names) - 2*ends; hidden > 1 {
		names = slices.Replace(names, ends, ends+hidden, fmt.Sprintf("(%d more)", hidden))
	}
	return strings.Join(names, " -> ")
}
