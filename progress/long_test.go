//go:build long

package progress_test

const long = true
