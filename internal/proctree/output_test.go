//go:build unix

package proctree

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A faultyLog takes one byte of each of its first writes, and then fails them.
type faultyLog struct {
	bytes.Buffer
	faults []error
}

func (l *faultyLog) Write(data []byte) (int, error) {
	if len(l.faults) == 0 {
		return l.Buffer.Write(data)
	}
	fault := l.faults[0]
	l.faults = l.faults[1:]
	return 1, cmp.Or(l.WriteByte(data[0]), fault)
}

func TestAFullDiskIsWaitedOut(t *testing.T) {
	log := &faultyLog{faults: []error{syscall.ENOSPC, syscall.EDQUOT}}
	output, err := NewOutput(t.Context(), log, io.Discard)
	require.NoError(t, err)
	text := strings.Repeat("0123456789", 20_000)
	_, err = output.Stdout.WriteString(text)
	require.NoError(t, err)
	require.NoError(t, output.Finish())
	assert.Equal(t, text, log.String())
}

func TestFinishCopiesWhatIsLeftThoughAPipeIsStillOpen(t *testing.T) {
	log := &faultyLog{faults: []error{syscall.ENOSPC}}
	output, err := NewOutput(t.Context(), log, &faultyLog{faults: []error{syscall.EIO}})
	require.NoError(t, err)
	held, err := syscall.Dup(int(output.Stdout.Fd()))
	require.NoError(t, err)
	defer syscall.Close(held)
	for _, pipe := range []io.Writer{output.Stdout, output.Stdout, output.Stderr} {
		_, err = io.WriteString(pipe, "text")
		require.NoError(t, err)
	}
	assert.ErrorIs(t, output.Finish(), syscall.EIO)
	assert.Equal(t, "texttext", log.String())
}
