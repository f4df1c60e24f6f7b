package proctree

import "errors"

// Proportional fails: Windows has no /proc.
func (Process) Proportional() (int64, error) { return 0, errors.ErrUnsupported }
