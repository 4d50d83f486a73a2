//go:build amd64 || arm64

package spin

// Pause tells the processor that the caller is spinning.
func Pause()

// Claim asks for p's cache line, which the caller will write soon.
//
//go:noescape
func Claim(p *uint32)

// Fetch asks for p's cache line, which the caller will read soon.
//
//go:noescape
func Fetch(p *uint32)
