package master

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestTasksFromAFileCountTowardsTheSum(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inputs")
	require.NoError(t, os.WriteFile(path, []byte("a\n\nb\n"), 0o600))
	beside := func(count int) error {
		app, err := Application(parseSpec(t, fmt.Sprintf(`services:
  lines: {resources: {memory: 1}, script: x, tasks: %q}
  numbers: {resources: {memory: 1}, script: x, tasks: %d}`, path, count)))
		closeFiles(app.Files)
		return err
	}
	require.NoError(t, beside(spec.MaxTasks-2))
	require.ErrorContains(t, beside(spec.MaxTasks-1), "more tasks than the limit")
}
