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

func TestBulkIsCopy(t *testing.T) {
	data := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, n := range []int{0, 8, 2047, 2048, 5001} {
		for _, ahead := range []int{-5000, -100, -1, 0, 1, 100, 2048, 4096, 4104, 8000} {
			got, want := bytes.Clone(data), bytes.Clone(data)
			Bulk(got[6000+ahead:], got[6000:][:n])
			copy(want[6000+ahead:], want[6000:][:n])
			require.True(t, bytes.Equal(want, got), "%d bytes, %d ahead", n, ahead)
		}
	}
}
