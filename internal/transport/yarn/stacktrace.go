package yarn

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

var (
	// stackTrace matches a Java exception, from the line with its message to the last frame of its
	// last cause. A node prints each cause a second time, and its message once more before that.
	stackTrace = regexp.MustCompile(`(?s)[^\n]*\n\tat [^\n]*(.*\n\t(at |\.\.\. )[^\n]*)?`)
	// thrown matches one exception of a trace, and captures its message.
	thrown = regexp.MustCompile(`(?m)^(?:Caused by: )?(?:[\w.$]+(?:Exception|Error)\b(?: exitCode=\d+)?(?:: )?)+(.*)$`)
	// fetchedPath matches where a node puts a file while fetching it, and captures the file's name.
	fetchedPath = regexp.MustCompile(`/filecache/\d+(?:/\d+)*_tmp/([^\s/']+)`)
	unpacker    = regexp.MustCompile(`\b(FileUtil\.un(Zip|Tar)|RunJar\.unJar)`)
	// tarFailure matches the message of a failed tar, which quotes its command and none of its output.
	tarFailure = regexp.MustCompile(`^(Error executing command\.|Error untarring file |Broken pipe|Stream closed)`)
)

// withoutFetchTrace replaces the stack trace of a node's failure to fetch or unpack a file with one
// line. Java often leaves the file unnamed.
func withoutFetchTrace(diagnostics string) string {
	if !strings.Contains(diagnostics, ".FSDownload.") {
		return diagnostics
	}
	return stackTrace.ReplaceAllStringFunc(diagnostics, func(trace string) string {
		cause := "no reason was given"
		for _, match := range thrown.FindAllStringSubmatch(trace, -1) {
			cause = cmp.Or(strings.TrimSpace(match[1]), cause)
		}
		var name string
		if match := fetchedPath.FindStringSubmatch(trace); match != nil {
			name = path.Base(match[1])
		}
		if !unpacker.MatchString(trace) {
			return "The node cannot fetch " + cmp.Or(name, "a file") + ": " + cause
		}
		if tarFailure.MatchString(cause) {
			cause = "it is cut short, damaged or not what its name says, or the node's disk is full"
		}
		return "The node cannot unpack " + cmp.Or(name, "an archive") + ": " + cause
	})
}
