package yarn

import (
	"cmp"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

var (
	// stackTrace splits diagnostics into what comes before a node's note, which starts with its time,
	// the note up to the last frame of its exception, and the rest.
	stackTrace = lazyregexp.New(`(?s)^(.*?\[\d{4}-\d\d-\d\d [\d:.]+\]\s*)?(.*\n\t(?:at |\.\.\. )[^\n]*)(.*)$`)
	// thrown matches one exception of a trace, and captures its message. Not every class's name ends in
	// "Exception", and one from a server has the server's class after it in brackets.
	thrown = lazyregexp.New(`(?m)^(?:Caused by: )?(?:(?:(?:[a-z]\w*\.)+[A-Z][\w$]*(?:\([\w.$]+\))?|ExitCodeException exitCode=\d+)(?:: \n?|$))+(.*)$`)
	// fetchedPath matches where a node puts a file while fetching it, and captures the file's name.
	fetchedPath = lazyregexp.New(`/filecache/\d+(?:/\d+)*_tmp/(?:tmp_)?([^\s/':]+)`)
	unpacker    = lazyregexp.New(`\b(FileUtil\.un(Zip|Tar)|RunJar\.unJar)`)
	// tarFailure matches the message of a failed tar, which quotes its command or, on Hadoop 2, its many complaints.
	tarFailure = lazyregexp.New(`^(Error executing command\.|Error untarring file |Broken pipe|Stream closed|gzip: |tar: )`)
)

// withoutFetchTrace replaces the stack trace of a node's failure to fetch or unpack a file with one line.
func withoutFetchTrace(diagnostics string) string {
	if !strings.Contains(diagnostics, ".FSDownload.") {
		return diagnostics
	}
	parts := stackTrace().FindStringSubmatch(diagnostics)
	if parts == nil {
		return diagnostics
	}
	before, trace, after := parts[1], parts[2], parts[3]
	cause := "no reason was given"
	for _, match := range thrown().FindAllStringSubmatch(trace, -1) {
		cause = cmp.Or(strings.TrimSpace(match[1]), cause)
	}
	var name string // Java often leaves the file unnamed.
	if match := fetchedPath().FindStringSubmatch(trace); match != nil {
		name = match[1]
	}
	if !unpacker().MatchString(trace) {
		return before + "The node cannot fetch " + cmp.Or(name, "a file") + ": " + cause + after
	}
	if tarFailure().MatchString(cause) {
		cause = "it is cut short, damaged or not what its name says, or the node's disk is full"
	}
	return before + "The node cannot unpack " + cmp.Or(name, "an archive") + ": " + cause + after
}
