package logs

import "github.com/bobbin/bobbin/internal/logs/containerlist"

const (
	// Stdout and Stderr are the log files that take a container's output.
	Stdout, Stderr = "stdout", "stderr"
	// TaskIndexFile is the log file in which a task worker notes where each task's output lies.
	TaskIndexFile = "tasks.jsonl"
	// ServicesFile is the log file in which a master describes its services.
	ServicesFile = "services.jsonl"
)

// IsOwnFile reports whether a log file is one that Bobbin keeps among a container's logs, and so is
// not the container's output.
func IsOwnFile(name string) bool {
	return name == containerlist.FileName || name == TaskIndexFile || name == ServicesFile
}
