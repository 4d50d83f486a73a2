//go:build !linux

package main

import "errors"

func allowedCores() []int { return nil }

func pinThread(int) error { return errors.ErrUnsupported }
