package mpi

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	"github.com/gompi/gompi/progress"
)

// panicStatus is the exit status of a Go program that panics.
const panicStatus = 2

// Main joins the job, runs f and leaves. If f returns an error or panics, or the
// job fails, Main reports the cause and exits the process with a non-zero status.
func Main(f func(world *Comm) error, opts ...Option) {
	env, err := Init(opts...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	env.run(f, func(own, closing error) {
		code, launched := env.engine.ExitCode(), env.engine.Launched()
		if p, ok := errors.AsType[*panicError](own); ok {
			fmt.Fprintf(os.Stderr, "%v\n\n%s", p, p.stack)
		} else if err := firstOf(own, closing); err != nil && (code == 0 || !launched) {
			fmt.Fprintln(os.Stderr, err) // Otherwise the launcher prints the first cause.
		}
		if own != nil || closing != nil {
			os.Exit(max(code, 1))
		}
	})
}

// Run runs f on each of a number of ranks that are goroutines of this process,
// and waits for all. An error, panic or [runtime.Goexit] in one rank fails the
// others' calls, and Run returns that first cause with its rank. It never exits
// the process, so it suits tests.
func Run(ranks int, f func(world *Comm) error, opts ...Option) error {
	engines, err := progress.InProcess(ranks, opts...)
	if err != nil {
		return err
	}
	own, closing := make([]error, ranks), make([]error, ranks)
	var wg sync.WaitGroup
	for rank, engine := range engines {
		wg.Go(func() {
			newEnv(engine).run(f, func(o, c error) { own[rank], closing[rank] = o, c })
		})
	}
	wg.Wait()

	// A rank that saw the job fail knows who was first.
	for _, err := range closing {
		p, ok := errors.AsType[*PeerError](err)
		if !ok || !errors.Is(err, ErrFailed) {
			continue
		}
		if p.Peer < 0 || own[p.Peer] == nil {
			return err
		}
		if panicked, ok := errors.AsType[*panicError](own[p.Peer]); ok {
			return fmt.Errorf("rank %d: %w\n\n%s", p.Peer, panicked, panicked.stack)
		}
		return fmt.Errorf("rank %d: %w", p.Peer, own[p.Peer])
	}
	return firstOf(firstOf(own...), errors.Join(closing...))
}

func firstOf(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// A panicError is a rank's panic. It wraps the value if that is an error.
type panicError struct {
	text  string
	err   error
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.text }
func (p *panicError) Unwrap() error { return p.err }

var errGoexit = errors.New("runtime.Goexit was called")

// run calls f, fails the job unless f returns nil, and closes. However f ends,
// done gets f's error and that of closing.
func (env *Env) run(f func(*Comm) error, done func(own, closing error)) {
	own := errGoexit
	defer func() {
		code := 1
		if value := recover(); value != nil {
			err, _ := value.(error)
			own, code = &panicError{fmt.Sprint(value), err, debug.Stack()}, panicStatus
		}
		if own != nil {
			_ = env.engine.Abort(code, own.Error()) // Close reports it.
		}
		done(own, env.leave())
	}()
	own = f(env.world)
}
