// Package scriptfile knows the ways in which a script, as people save it, fails to start. Linux and
// shells report these as "not found" or as a syntax error, which names no cause.
//
// On YARN no Go program is at hand when a plain container's command fails, so explain_failure in
// transport/yarn/container.sh repeats Explain.
package scriptfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// headSize is as much of a #! line as Linux reads.
const headSize = 256

var (
	utf8Mark   = []byte("\xef\xbb\xbf")
	utf16Marks = []string{"\xff\xfe", "\xfe\xff"}
	shells     = []string{"sh", "bash", "dash", "ksh", "zsh"}
)

// ThroughShell returns the path and arguments with which to run a program that Linux has refused with
// ENOEXEC. Every shell takes such a file for a script with no #! line.
func ThroughShell(program string, argv []string) (string, []string) {
	return "/bin/bash", append([]string{"bash", "--", program}, argv[1:]...)
}

// Explain returns a likely reason why a command that ran in dir has failed, or "". It looks at the
// program, and at each argument that follows a shell's name, as in "bash job.sh".
//
// It is for afterwards, since some scripts with these faults do run.
func Explain(dir string, argv []string) string {
	for i, name := range argv {
		if i > 0 && !slices.Contains(shells, path.Base(argv[i-1])) {
			continue
		}
		head := readHead(locate(dir, name))
		if fault := faultOf(head); fault != "" {
			return name + " " + fault
		}
		if interpreter := interpreterOf(head); path.IsAbs(interpreter) && isMissing(interpreter) {
			return fmt.Sprintf("%s starts with #!%s, and this node has no such program", name, interpreter)
		}
	}
	return ""
}

// Fault returns what is wrong with the way that a script was saved, to follow its name, or "".
func Fault(file string) string { return faultOf(readHead(file)) }

func faultOf(head []byte) string {
	line, _, whole := bytes.Cut(head, []byte("\n"))
	switch {
	case slices.Contains(utf16Marks, string(head[:min(2, len(head))])):
		return "is saved as UTF-16; save it as UTF-8"
	case bytes.Contains(line, []byte{0}):
		return "" // It is not text.
	case whole && bytes.HasSuffix(line, []byte("\r")):
		return "has CRLF line ends; save it with LF, or run dos2unix on it"
	case bytes.HasPrefix(line, utf8Mark):
		return "starts with a byte order mark; save it as UTF-8 without one"
	}
	return ""
}

func interpreterOf(head []byte) string {
	line, _, _ := strings.Cut(string(head), "\n")
	if rest, found := strings.CutPrefix(line, "#!"); found && strings.TrimSpace(rest) != "" {
		return strings.Fields(rest)[0]
	}
	return ""
}

func isMissing(file string) bool {
	_, err := os.Stat(file)
	return errors.Is(err, fs.ErrNotExist)
}

// locate finds a script as a shell does: in the folder, or else on this process's PATH.
func locate(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	local := filepath.Join(dir, name)
	if strings.Contains(name, "/") || !isMissing(local) {
		return local
	}
	found, _ := exec.LookPath(name) // If there is none, there is nothing to read.
	return found
}

// readHead returns the start of a regular file, or nothing. Opening a pipe could block for ever.
func readHead(name string) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, headSize)) // What could not be read explains nothing.
	return head
}
