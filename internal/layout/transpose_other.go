//go:build !amd64

package layout

const hasVectors = false

func transpose(_, _ *byte, _, _, _, _ int) { panic("layout: no vector code on this processor") }
