//go:build unix

package master

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheMastersSpecHasNoCredentialOfADownload(t *testing.T) {
	s := parseSpec(t, `
master: {files: {a: "https://me:hunter2@example.invalid/a"}}
services: {s: {resources: {memory: 128}, command: ["true"], files: {b: "https://example.invalid/b?sig=hunter3"}}}`)
	app, err := Application(s)
	require.NoError(t, err)
	assert.NotContains(t, string(app.Files[0].Content), "hunter")
	assert.Contains(t, string(app.Files[0].Content), "https://example.invalid/b")
	assert.Contains(t, app.Files[1].Source, "hunter2")
	assert.Contains(t, app.Files[2].Source, "hunter3")
}

func TestAPipeOfInputsDoesNotHoldUpAnInterruptedSubmit(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "inputs")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	s := parseSpec(t, `services: {s: {resources: {memory: 128}, command: ["true"], tasks: `+pipe+`}}`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := Submit(ctx, nil, s, "")
		ended <- err
	}()
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer writer.Close()
	cancel()
	assert.ErrorIs(t, <-ended, context.Canceled)
}
