//go:build unix && !linux

package supervisor

import "os"

func executable() (string, error) { return os.Executable() }
