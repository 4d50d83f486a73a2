package layout

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2

// transpose copies a matrix of 8-byte units, whose rows lie srcStep bytes apart,
// to one whose rows lie dstStep apart. Both counts are positive multiples of four.
//
//go:noescape
func transpose(dst, src *byte, dstStep, srcStep, rows, columns int)
