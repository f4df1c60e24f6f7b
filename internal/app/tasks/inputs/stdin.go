package inputs

import "os"

// StdinVariable tells a task's processes which pipe carries the task's input. A command that reads tasks
// from its standard input can then tell that pipe, which it has merely inherited, from one that was
// meant for it.
const StdinVariable = "BOBBIN_TASK_STDIN"

// IsTasksOwn reports whether a file is the standard input that a worker gave the task in which this
// process runs.
func IsTasksOwn(file os.FileInfo) bool {
	own := os.Getenv(StdinVariable)
	return own != "" && own == PipeID(file)
}
