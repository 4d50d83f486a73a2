//go:build long

package taskgraph_test

func init() { terminationRounds = 1000 }
