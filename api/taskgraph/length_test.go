//go:build !race

package taskgraph_test

const chainLength = 10_000_000
