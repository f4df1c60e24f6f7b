// Package rotation keeps a container's stdout or stderr, its stream, in files of a bounded size and
// number. Each file is named after the offset in the stream of its first byte:
//
//	stdout.000000000065530          a full file
//	stdout.000000000131066          a full file
//	stdout.000000000196601.current  the file being written
//	stdout                          the container's own file
//
// A name never passes to other bytes. So whatever a reader gets under a name belongs where the name
// says, however its calls race with rotation, and the worst that it can meet is a file that has gone.
//
// The container's own file is not written here, because its wrapper holds it open and so it can be
// neither renamed nor replaced. It gets only what bypasses the Writer, such as the wrapper's last
// remark. Readers put that at the stream's end, once the container has ended.
package rotation

import (
	"fmt"
	"strconv"
	"strings"
)

// FullFiles is a regular expression, in Java's syntax as well as Go's, for the names of the full files
// of stdout and stderr. A node deletes what it uploads, so this must never match a file that can grow.
const FullFiles = `^std(out|err)\.[0-9]{15,}$`

const (
	// offsetDigits makes the names of a stream's first petabyte sort in order, as YARN's tools show them.
	offsetDigits  = 15
	currentSuffix = ".current"
)

// A File is one of the files of a stream.
type File struct {
	// Stream is the name of the container's own file, such as stdout.
	Stream string
	// Start is the offset in the stream of the file's first byte.
	Start int64
	// Current means that the file has not been found full. It is renamed when it is.
	Current bool
}

// Name returns the file's name in the log folder.
func (f File) Name() string {
	name := fmt.Sprintf("%s.%0*d", f.Stream, offsetDigits, f.Start)
	if f.Current {
		return name + currentSuffix
	}
	return name
}

// Parse reads a name that File.Name could have returned.
func Parse(name string) (file File, ok bool) {
	rest, current := strings.CutSuffix(name, currentSuffix)
	dot := strings.LastIndexByte(rest, '.')
	if dot < 0 || len(rest)-dot <= offsetDigits {
		return File{}, false
	}
	start, err := strconv.ParseInt(rest[dot+1:], 10, 64)
	file = File{Stream: rest[:dot], Start: start, Current: current}
	return file, err == nil && start >= 0 && file.Name() == name
}
