package mpitest

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/stretchr/testify/require"
)

// period is a prime, so that bytes misplaced by a power of two never look right.
const period = 65521

// noise holds two periods. No byte of it is zero, so that untouched memory never
// looks right either.
var noise = func() []byte {
	b := make([]byte, period)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // It never fails.
	return bytes.Repeat(bytes.ReplaceAll(b, []byte{0}, []byte{1}), 2)
}()

func pattern(id int) []byte { return noise[uint(id)*7919%period:][:period] }

// Payload returns n bytes that depend on id.
func Payload(n, id int) []byte { return Fill(make([]byte, n), id) }

// Fill makes buf the payload of id, and returns it.
func Fill(buf []byte, id int) []byte {
	for at := 0; at < len(buf); at += period {
		copy(buf[at:], pattern(id))
	}
	return buf
}

// CheckPayload returns an error unless got is the n-byte payload of id.
func CheckPayload(got []byte, n, id int) error {
	if len(got) != n {
		return fmt.Errorf("payload %d has %d bytes, not %d", id, len(got), n)
	}
	for at := 0; at < n; at += period {
		piece := got[at:min(at+period, n)]
		if want := pattern(id); !bytes.HasPrefix(want, piece) {
			i := 0
			for piece[i] == want[i] {
				i++
			}
			return fmt.Errorf("byte %d of %d in payload %d is %#x, not %#x", at+i, n, id, piece[i], want[i])
		}
	}
	return nil
}

// RequirePayload stops the rank unless got is the n-byte payload of id.
func RequirePayload(t *T, got []byte, n, id int) { require.NoError(t, CheckPayload(got, n, id)) }
