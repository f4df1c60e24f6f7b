//go:build !linux

package agent

// checkOwnPort passes any port, because only Linux tells a process who holds one.
func checkOwnPort(int) error { return nil }
