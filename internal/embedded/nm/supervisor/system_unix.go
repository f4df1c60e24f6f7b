//go:build unix && !linux

package supervisor

import "os"

const adoptsOrphans = false

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: only Linux has subreapers.
func adoptOrphans() error { return nil }
