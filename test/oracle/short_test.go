//go:build !long

package oracle

const steps = 120
