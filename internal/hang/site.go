package hang

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// A Site is where a goroutine has left the program's own code.
type Site struct {
	// Call is the function that the program called, if any, and Place the file and
	// line. Both are empty for a goroutine of gompi's own.
	Call, Place string `json:",omitempty"`
}

// A Stack is the program counters of a goroutine, innermost first.
type Stack []uintptr

// Callers returns the caller's stack.
func Callers() Stack {
	pcs := make([]uintptr, 64)
	return pcs[:runtime.Callers(2, pcs)]
}

// Stacks returns those of all goroutines.
func Stacks() (stacks []Stack) {
	var records []runtime.StackRecord
	n, ok := runtime.GoroutineProfile(nil)
	for !ok {
		records = make([]runtime.StackRecord, n+n/8+16)
		n, ok = runtime.GoroutineProfile(records)
	}
	for i := range records[:n] {
		stacks = append(stacks, records[i].Stack())
	}
	return stacks
}

// module is gompi's import path, with a final slash.
var module = strings.TrimSuffix(reflect.TypeFor[Site]().PkgPath(), "internal/hang")

// inner returns the frames inside the innermost one of the program's own, and that
// one, which is zero if there is none.
func (s Stack) inner() (inside []runtime.Frame, own runtime.Frame) {
	frames := runtime.CallersFrames(s)
	for more := len(s) > 0; more; {
		var f runtime.Frame
		if f, more = frames.Next(); isProgram(f) {
			return inside, f
		}
		inside = append(inside, f)
	}
	return inside, runtime.Frame{}
}

// Within reports whether the program's call has led to a function whose name, less
// gompi's import path, starts with prefix.
func (s Stack) Within(prefix string) bool {
	inside, _ := s.inner()
	return slices.ContainsFunc(inside, func(f runtime.Frame) bool { return strings.HasPrefix(f.Function, module+prefix) })
}

// Site returns the innermost place of the stack that is the program's own.
func (s Stack) Site() (site Site) {
	inside, own := s.inner()
	if own.File == "" {
		return Site{}
	}
	site.Place = fmt.Sprintf("%s:%d", own.File, own.Line)
	if len(inside) > 0 {
		site.Call = callName(inside[len(inside)-1].Function)
	}
	return site
}

var decorations = strings.NewReplacer("[...]", "", "(*", "", ")", "")

// callName returns a function's name as a program would write it. What the runtime
// does for running code has none.
func callName(function string) string {
	switch name := decorations.Replace(path.Base(function)); {
	case strings.HasPrefix(name, "runtime.chanrecv"):
		return "a channel receive"
	case strings.HasPrefix(name, "runtime.chansend"):
		return "a channel send"
	case name == "runtime.selectgo", name == "runtime.block":
		return "a select"
	case strings.HasPrefix(name, "runtime."):
		return ""
	default:
		return name
	}
}

// sources returns the directory of gompi's files as stacks name it, with a final slash.
var sources = sync.OnceValue(func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(path.Dir(file), "internal/hang")
})

// isProgram reports whether a frame is neither gompi's nor the standard library's. A
// closure of gompi's takes its name from where it is inlined, so its file decides.
func isProgram(f runtime.Frame) bool {
	if rest, ok := strings.CutPrefix(f.File, sources()); ok {
		top, _, _ := strings.Cut(rest, "/")
		library := []string{"api", "progress", "matching", "packetpool", "transport", "internal"}
		return !slices.Contains(library, top) || strings.HasSuffix(f.File, "_test.go")
	}
	// Only a standard package, or one of the main module, has no dot in its first element.
	name, _, _ := strings.Cut(f.Function, "[")
	first, _, nested := strings.Cut(name, "/")
	if !nested {
		first, _, _ = strings.Cut(first, ".")
	}
	return first == "main" || strings.Contains(first, ".") || first != "" && first == mainRoot()
}

// mainRoot returns the first element of the main module's path.
var mainRoot = sync.OnceValue(func() (root string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		root, _, _ = strings.Cut(info.Main.Path, "/")
	}
	return root
})
