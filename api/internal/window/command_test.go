package window

import "testing"

// Whatever parse accepts stays within the memory and the message.
func FuzzCommand(f *testing.F) {
	f.Add(command{verb: verbAccumulate, op: Max, kind: Float32, offset: 4}.encode(make([]byte, 12)))
	f.Add(command{verb: verbAccumulate, kind: Int64, offset: 64}.encode(make([]byte, 8)))
	f.Add(command{verb: verbFetch, op: CompareSwap, kind: Uint64, offset: 56}.encode(make([]byte, 16)))
	f.Add(command{verb: verbFetch, op: CompareSwap, kind: Uint64}.encode(make([]byte, 8)))
	f.Fuzz(func(t *testing.T, message []byte) {
		memory := make([]byte, 128)
		if c, operands, place, ok := parse(message, memory[:64]); ok {
			c.kind.apply(c.op, place, operands)
		}
		if [64]byte(memory[64:]) != [64]byte{} {
			t.Fatal("the command wrote past the memory")
		}
	})
}
