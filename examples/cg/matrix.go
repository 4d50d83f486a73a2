package main

import "slices"

// A sparseVector holds value[k] at position index[k], and zero elsewhere.
type sparseVector struct {
	index []int32
	value []float64
}

func (v *sparseVector) set(index int32, value float64) {
	if k := slices.Index(v.index, index); k >= 0 {
		v.value[k] = value
		return
	}
	v.index, v.value = append(v.index, index), append(v.value, value)
}

// A matrix is a block of rows.
type matrix []sparseVector

// multiply sets dst to the product of the rows with the dense vector x.
func (m matrix) multiply(dst, x []float64) {
	for i, row := range m {
		value := row.value[:len(row.index)] // Spares the loop a bounds check.
		sum := 0.0
		for k, column := range row.index {
			sum += value[k] * x[column]
		}
		dst[i] = sum
	}
}
