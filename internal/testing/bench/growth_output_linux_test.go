package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// printFromInstances has four instances share the output.
func printFromInstances(c *commandLine, megabytes int) measurement {
	return printLines(c, megabytes, 4, "-n", "4")
}

// printFromTasks has two workers run a task for each megabyte. Their output has to be sorted into runs.
func printFromTasks(c *commandLine, megabytes int) measurement {
	return printLines(c, megabytes, megabytes, "-n", "2", "--tasks", strconv.Itoa(megabytes))
}

// printLines has each of some writers print lines of 100 bytes that hold the writer's number and their own.
// It compares every byte. The cluster is a private one, and so counts towards the memory of `run`.
func printLines(c *commandLine, megabytes, writers int, flags ...string) measurement {
	const lineBytes, digits = 100, 8
	lines, padding := megabytes*1_000_000/lineBytes/writers, strings.Repeat("x", lineBytes-2*digits-1)
	script := filepath.Join(c.home, "print.awk")
	program := `BEGIN { for (i = 0; i < %d; i++) printf "%%08d%%08d%s\n", writer, i }`
	require.NoError(c.b, os.WriteFile(script, fmt.Appendf(nil, program, lines, padding), 0o600))
	run := c.startRun(privateCluster, append(flags, "--", "sh", "-c", `exec awk -v writer=${BOBBIN_TASK:-$BOBBIN_INDEX} -f "$0"`, script)...)
	next := make([]int, writers)
	for run.stdout.Scan() {
		line := run.stdout.Bytes()
		numbers, padded := bytes.CutSuffix(line, []byte(padding))
		both, err := strconv.ParseUint(string(numbers), 10, 64)
		writer, number := int(both/1e8), int(both%1e8)
		if err != nil || !padded || len(numbers) != 2*digits || writer >= writers || number != next[writer] {
			require.FailNow(c.b, "a line is damaged or out of order", "%q", line)
		}
		next[writer]++
	}
	result := run.wait(0)
	require.Equal(c.b, slices.Repeat([]int{lines}, writers), next, "lines from each writer")
	return result
}
