// Package lazyregexp compiles a pattern when it is first used. Every master and agent is the whole program,
// and the patterns that it never uses would be a sixth of its heap.
package lazyregexp

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// New returns a function that returns the compiled pattern. In a test it compiles at once, so that a
// mistake in any pattern fails its package's tests.
func New(pattern string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if len(os.Args) > 0 && strings.HasSuffix(os.Args[0], ".test") {
		compiled()
	}
	return compiled
}
