package inputs

import "os"

// PipeID is empty on Windows, where no task runs.
func PipeID(os.FileInfo) string { return "" }
