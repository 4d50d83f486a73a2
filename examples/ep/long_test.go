//go:build long

package main

import "testing"

func TestClassW(t *testing.T) { verify(t, classes["W"], 2) }
func TestClassA(t *testing.T) { verify(t, classes["A"], 4) }
