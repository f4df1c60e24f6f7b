//go:build !unix

package rundir

import "errors"

// CreateForExec is for systems on which a process can become another program.
func CreateForExec(string) (string, error) { return "", errors.ErrUnsupported }
