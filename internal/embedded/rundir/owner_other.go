//go:build !unix

package rundir

import "io/fs"

// isOurs relies on Windows giving each user a temporary folder of their own.
func isOurs(fs.FileInfo) bool { return true }
