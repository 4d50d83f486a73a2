//go:build !long

package soak_test

import "time"

const defaultLength = 350 * time.Millisecond
