package quick

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopiesExactlyTheSource(t *testing.T) {
	src := make([]byte, 400)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for _, move := range []func(dst, src []byte){Copy, Stream} {
		for n := range 300 {
			dst, from := make([]byte, 512), src[n%7:][:n] // Such a block is aligned to its size.
			move(dst, from)
			require.Equal(t, append(bytes.Clone(from), make([]byte, 512-n)...), dst)
		}
	}
}
