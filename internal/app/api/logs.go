package api

import "github.com/bobbin/bobbin/records"

// LogCompleteHeader is "true" on a reply with which a log file ends for good, and otherwise "false".
const LogCompleteHeader = "Bobbin-Log-Complete"

// The headers that place a reply's body in its log file. A rotated log counts from its first byte ever.
const (
	// LogOffsetHeader is the offset of the body's first byte. On a refusal with LogRotated, it is where the log goes on.
	LogOffsetHeader = "Bobbin-Log-Offset"
	// LogSizeHeader is the file's size. The body ends before that if it has met a stretch that was rotated away.
	LogSizeHeader = "Bobbin-Log-Size"
)

// LogRotated is the exception for an offset whose byte has been rotated away.
const LogRotated = "LogRotatedException"

// The exceptions for logs that a node does not give to the master.
const (
	// NodeUnavailable may pass.
	NodeUnavailable = "NodeUnavailableException"
	// NodeDenied will not. Its message says what to run instead.
	NodeDenied = "NodeDeniedException"
)

// LogList answers a listing of a container's log files.
type LogList struct {
	Files []records.LogFile `json:"files"`
	// Complete means that the container will write no more.
	Complete bool `json:"complete"`
}
