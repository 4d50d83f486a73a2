//go:build race

package taskgraph_test

const chainLength = 100_000
