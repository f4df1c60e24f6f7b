package api

import "github.com/bobbin/bobbin/records"

// LogCompleteHeader is "true" on a reply with which a log file ends for good, and otherwise "false".
const LogCompleteHeader = "Bobbin-Log-Complete"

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
