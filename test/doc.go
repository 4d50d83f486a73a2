// Package test runs MPI programs as real processes under the real gompirun.
//
// The test binary is also every rank's program: a test defines a program, and
// the binary runs that instead of the tests when its first argument names it.
//
// Tests prove things by the order of events and by a process's own CPU time,
// never by a stopwatch. Those that need gigabytes or many seconds are built
// with -tags long.
package test
