//go:build long

package main

import "testing"

func TestManyRanks(t *testing.T) { hello(t, 256, self, asRank, "hello") }
