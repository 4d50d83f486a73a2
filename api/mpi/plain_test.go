//go:build !long

package mpi_test

const long = false
