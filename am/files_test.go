package am

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReaderThatCannotSeekIsCopiedSoThatAnUploadCanBeRepeated(t *testing.T) {
	seeking := strings.NewReader("b")
	given := []File{{Name: "a", Reader: iotest.OneByteReader(strings.NewReader("whole"))}, {Name: "b", Reader: seeking}}
	files, free, err := withSeekingReaders(given)
	require.NoError(t, err)
	defer free()
	assert.Same(t, seeking, files[1].Reader)
	assert.False(t, canSeek(given[0].Reader), "the caller's list is left alone")
	assert.True(t, canSeek(files[0].Reader))
	content, err := io.ReadAll(files[0].Reader)
	require.NoError(t, err)
	assert.Equal(t, "whole", string(content))

	_, _, err = withSeekingReaders([]File{{Name: "a", Reader: iotest.ErrReader(io.ErrUnexpectedEOF)}})
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
