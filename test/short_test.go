//go:build !long

package test

const long = false
