//go:build long

package soak_test

import "time"

const defaultLength = 6 * time.Second
