//go:build linux && !ibverbs

package verbs

const testProvider = Native
