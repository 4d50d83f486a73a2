//go:build amd64 || arm64

package spin

// Pause tells the processor that the caller is spinning.
func Pause()

// Claim asks for p's cache line, which the caller will write soon.
//
//go:noescape
func Claim(p *uint32)

// ClaimAll is [Claim] for every cache line of b, which starts on one.
//
//go:noescape
func ClaimAll(b []byte)
