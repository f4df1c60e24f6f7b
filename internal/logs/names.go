package logs

import (
	"strings"

	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

const (
	// Stdout and Stderr are the log files that take a container's output.
	Stdout, Stderr = "stdout", "stderr"
	// TaskIndexFile is the log file in which a task worker notes where each task's output lies.
	TaskIndexFile = "tasks.jsonl"
	// ServicesFile is the log file in which a master describes its services.
	ServicesFile = "services.jsonl"
	// MergedMarker, after a log file's name, is that of an empty file. It says that the container's stdout
	// and stderr both go to that log file, and not to their own.
	MergedMarker = ".has-output"
)

// IsOwnFile reports whether a log file is one that Bobbin keeps among a container's logs, and so is
// not the container's output.
func IsOwnFile(name string) bool {
	return name == containerlist.FileName || name == TaskIndexFile || name == ServicesFile || strings.HasSuffix(name, MergedMarker)
}

// mergedOutput returns the log file that has taken the place of stdout and stderr, or nothing.
func mergedOutput(listing []records.LogFile) string {
	for _, file := range listing {
		if name, marks := strings.CutSuffix(file.Name, MergedMarker); marks {
			return name
		}
	}
	return ""
}
