// Package oracle runs seeded random programs through gompi and through MPICH, and
// demands equal results.
//
// A program is one list of instructions per rank. An instruction is a name and
// some integers, which testdata/interpreter.c defines. Each rank has a source and a
// destination array of 64-bit words, and records statuses, ranks and checksums.
package oracle
