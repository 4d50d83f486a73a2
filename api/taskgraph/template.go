package taskgraph

import (
	"fmt"
	"hash/maphash"
	"math/bits"
	"sync"
)

// A Template stands for all tasks of one kind, each of which has a key of type K.
// The task for a key runs once each of the template's inputs holds a value for it.
// After that the key is free, and further values make a new task.
//
// Keys are made of integers, strings and booleans, in arrays and structs.
type Template[K comparable] struct {
	// Body is what each task does. An error or a panic ends the run on all ranks.
	Body func(t *Task, key K) error
	// KeyMap returns the rank that runs a key's task, and must give the same answer
	// on every rank. If it is nil, a hash of the key decides.
	KeyMap func(key K) int
	// Priority, if set, ranks a task among those that are ready on its worker.
	// The highest runs first, and of equals the newest. The default is zero.
	Priority func(key K) int

	node
	hash func(K) uint64
	// For each input, slots makes its cells, and counts tells how many values fill
	// one. That is nil if tasks tell.
	slots  []func() slot
	counts []func(K) int
	// shards hold the tasks that lack inputs. Their number is a power of two.
	shards []shard[K]
	salt   maphash.Seed
	// spare holds tasks that have run. It lasts for one run, since inputs may be added.
	spare *sync.Pool
}

// A node is the part of a template that does not depend on its key's type.
type node struct {
	part            *Graph
	id              int
	name            string
	inputs, outputs []*terminal
}

func (n *node) describe() *node  { return n }
func (n *node) fullName() string { return n.part.qualify(n.name) }

// A template is a [Template] of any key type.
type template interface {
	describe() *node
	prepare(workers int) error
	// listWaiting adds the tasks that lack inputs to a report, and forget drops them.
	listWaiting(rank int, to *IncompleteError)
	forget()
}

// NewTemplate adds a template to a graph. It needs a Body, and at least one input:
// see [Read], [Take] and [Reduce].
func NewTemplate[K comparable](g *Graph, name string) *Template[K] {
	tt := &Template[K]{node: node{part: g, id: len(g.templates), name: name}, salt: maphash.MakeSeed()}
	g.templates = append(g.templates, tt)
	var err error
	if tt.hash, err = hasherOf[K](); err != nil {
		g.refuse("the keys of template %s %v", tt.fullName(), err)
	}
	return tt
}

func (tt *Template[K]) prepare(workers int) error {
	switch {
	case tt.Body == nil:
		return badArgument("template %s has no Body", tt.fullName())
	case len(tt.inputs) == 0:
		return badArgument("template %s has no input", tt.fullName())
	}
	const shardsPerWorker = 4
	tt.spare = new(sync.Pool)
	tt.shards = make([]shard[K], 1<<bits.Len(uint(shardsPerWorker*(workers-1))))
	return nil
}

func (tt *Template[K]) nameOf(key K) string { return fmt.Sprintf("%s(%v)", tt.fullName(), key) }

func (tt *Template[K]) priorityOf(key K) int {
	if tt.Priority == nil {
		return 0
	}
	return tt.Priority(key)
}

func (tt *Template[K]) call(t *Task, key K) error {
	t.node = &tt.node
	return tt.Body(t, key)
}

// owner returns the rank of a key's task, which may be out of range.
func (tt *Template[K]) owner(key K, ranks int) int {
	switch {
	case tt.KeyMap != nil:
		return tt.KeyMap(key)
	case ranks == 1:
		return 0
	}
	rank, _ := bits.Mul64(tt.hash(key), uint64(ranks))
	return int(rank)
}

// A shard is a part of a template's waiting tasks. Its lock guards them too.
type shard[K comparable] struct {
	sync.Mutex
	waiting map[K]*instance[K]
	_       [48]byte // A cache line for each.
}

func (tt *Template[K]) shardOf(key K) *shard[K] {
	if len(tt.shards) == 1 {
		return &tt.shards[0]
	}
	return &tt.shards[maphash.Comparable(tt.salt, key)&uint64(len(tt.shards)-1)]
}

func (tt *Template[K]) listWaiting(rank int, to *IncompleteError) {
	for i := range tt.shards {
		for _, task := range tt.shards[i].waiting {
			if to.Count++; len(to.Tasks) < mostListed {
				to.Tasks = append(to.Tasks, WaitingTask{Rank: rank, Task: printable(task.String()), Missing: task.lacks()})
			}
		}
	}
}

func (tt *Template[K]) forget() { tt.shards, tt.spare = nil, nil }
