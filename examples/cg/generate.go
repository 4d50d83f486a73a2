package main

import (
	"math"
	"math/bits"
	"slices"

	"github.com/gompi/gompi/examples/internal/nas"
)

// rcond bounds the matrix's smallest eigenvalue from below, before the shift.
const rcond = 0.1

// A term is a multiple of a sparse vector.
type term struct {
	factor float64
	vector sparseVector
}

// generate returns rows [lo, hi) of the class's matrix,
//
//	Σ wᵢ xᵢ xᵢᵀ + (rcond - shift) I,
//
// where the xᵢ are random sparse vectors and the weights fall geometrically
// from 1 towards rcond. Every rank draws all the vectors, which is cheap, and
// keeps those that touch its rows.
func generate(c class, lo, hi int) matrix {
	terms := make([][]term, hi-lo) // What each row is the sum of.
	g := nas.Generator(314159265)
	g.Next() // The benchmark discards the first number.
	weight, ratio := 1.0, math.Pow(rcond, 1/float64(c.n))
	for i := range c.n {
		x := randomVector(&g, c.n, c.nonzeros)
		x.set(int32(i), 0.5)
		for k, index := range x.index {
			if row := int(index); lo <= row && row < hi {
				terms[row-lo] = append(terms[row-lo], term{weight * x.value[k], x})
			}
		}
		weight *= ratio
	}

	rows, scratch := make(matrix, hi-lo), make([]float64, c.n)
	for i := range rows {
		unit := sparseVector{index: []int32{int32(lo + i)}, value: []float64{1}}
		rows[i] = sum(append(terms[i], term{rcond - c.shift, unit}), scratch)
	}
	return rows
}

// randomVector draws a vector of length n with the given number of entries.
// Positions are drawn below a power of two, and again if too large or taken.
func randomVector(g *nas.Generator, n, entries int) sparseVector {
	span := 1 << bits.Len(uint(n-1))
	var x sparseVector
	for len(x.index) < entries {
		value := g.Next()
		index := int32(float64(span) * g.Next())
		if int(index) < n && !slices.Contains(x.index, index) {
			x.set(index, value)
		}
	}
	return x
}

// sum adds up terms in scratch, a dense vector that it finds and leaves zero.
func sum(terms []term, scratch []float64) sparseVector {
	var indices []int32
	for _, t := range terms {
		indices = append(indices, t.vector.index...)
		for k, i := range t.vector.index {
			scratch[i] += t.factor * t.vector.value[k]
		}
	}
	slices.Sort(indices)
	indices = slices.Clone(slices.Compact(indices))
	values := make([]float64, len(indices))
	for k, i := range indices {
		values[k], scratch[i] = scratch[i], 0
	}
	return sparseVector{indices, values}
}
