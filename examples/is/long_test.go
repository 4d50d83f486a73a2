//go:build long

package main

import "testing"

func TestClassA(t *testing.T) { verify(t, classes["A"], 4) }
