//go:build !linux

package doctor

import "errors"

func (specimen) read() error { return errors.ErrUnsupported }
