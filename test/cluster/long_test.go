//go:build cluster && linux && long

package cluster

const long = true
