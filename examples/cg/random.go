package main

// A generator is the benchmarks' random number generator: each state is 5¹³
// times the one before, modulo 2⁴⁶.
type generator uint64

const (
	seed       generator = 314159265
	multiplier           = 1220703125
	modulus              = 1 << 46
)

// next returns a number strictly between 0 and 1.
func (g *generator) next() float64 {
	*g = *g * multiplier % modulus // Overflow is harmless: 2⁴⁶ divides 2⁶⁴.
	return float64(*g) / modulus
}
