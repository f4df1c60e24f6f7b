package logs

import (
	"context"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/records"
)

// fileOf returns a log that has lost a stretch, which may be empty.
func fileOf(content string, lost Span) File {
	return File{LogFile: records.LogFile{Name: Stdout, Size: int64(len(content))}, copy: func(_ context.Context, w io.Writer, offset int64) error {
		if lost.Start == lost.End || offset >= lost.End {
			_, err := io.WriteString(w, content[offset:])
			return err
		}
		if offset < lost.Start {
			if _, err := io.WriteString(w, content[offset:lost.Start]); err != nil {
				return err
			}
		}
		return &Gap{From: max(offset, lost.Start), To: lost.End}
	}}
}

func TestExcerptsCoverALogOnceInEitherDirection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "\n", "é", "😀", "a long stretch of one line"})).Draw(t, "log"), "")
		file, limit := fileOf(content, Span{}), rapid.Int64Range(8, 64).Draw(t, "limit")
		all := WholeLog.Within(file)
		var forwards, backwards string
		for at := all.Start; at < all.End; {
			e, err := file.From(t.Context(), all, at, limit)
			require.NoError(t, err)
			require.True(t, e.Start == at && e.End > at && e.End <= at+limit && utf8.Valid(e.Data), e)
			forwards, at = forwards+e.Text(), e.End
		}
		for at := all.End; at > all.Start; {
			e, err := file.Before(t.Context(), all, at, limit)
			require.NoError(t, err)
			require.True(t, e.End == at && e.Start < at && e.Start >= at-limit && utf8.Valid(e.Data), e)
			backwards, at = e.Text()+backwards, e.Start
		}
		assert.Equal(t, []string{content, content}, []string{forwards, backwards})
	})
}

func TestAnExcerptNeverReachesAcrossAGap(t *testing.T) {
	file := fileOf("one\ntwo\nthree\nfour\n", Span{4, 14})
	all := WholeLog.Within(file)
	first, err := file.From(t.Context(), all, 0, 100)
	require.NoError(t, err)
	assert.Equal(t, Excerpt{Span{0, 4}, []byte("one\n"), nil}, first)

	want := Excerpt{Span{14, 19}, []byte("four\n"), &Gap{From: 4, To: 14}}
	next, err := file.From(t.Context(), all, first.End, 100)
	require.NoError(t, err)
	assert.Equal(t, want, next)
	last, err := file.Before(t.Context(), all, all.End, 100)
	require.NoError(t, err)
	assert.Equal(t, want, last)
}

func TestALogThatIsShorterThanItsListingIsAnError(t *testing.T) {
	file := fileOf("one\n", Span{})
	file.Size = 10
	_, err := file.From(t.Context(), WholeLog.Within(file), 0, 100)
	assert.EqualError(t, err, "stdout ends after 4 of its 10 bytes")
}
