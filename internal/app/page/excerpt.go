package page

import (
	"bytes"
	"context"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/plaintext"
)

// longestCutLine is how much of a line an excerpt gives up, so as to begin or end with a whole one.
const longestCutLine = 4 << 10

// A span is the bytes of a log from one offset up to another.
type span struct{ Start, End int64 }

var wholeLog = span{0, math.MaxInt64}

// within returns what a file has of a span.
func (s span) within(file logs.File) span {
	end := min(s.End, file.Size)
	return span{min(s.Start, end), end}
}

// An excerpt is an unbroken stretch of a log.
type excerpt struct {
	span
	data []byte
	// Gap is set if what comes just before it has been rotated away.
	Gap *logs.Gap
}

// Text is what it says, without colour codes.
func (e excerpt) Text() string { return plaintext.WithoutEscapes(string(e.data)) }

// readBefore returns up to limit bytes of a span that end at an offset.
func readBefore(ctx context.Context, file logs.File, of span, end, limit int64) (excerpt, error) {
	end = min(max(end, of.Start), of.End)
	e := excerpt{span: span{max(of.Start, end-limit), end}}
	var read bytes.Buffer
	err := file.CopyRange(ctx, &read, e.Start, e.End, func(gap *logs.Gap) error {
		read.Reset()
		e.Start, e.End, e.Gap = gap.To, max(e.End, gap.To), gap
		return nil
	})
	if e.data = read.Bytes(); e.Start > of.Start && e.Gap == nil {
		cut := firstBoundary(e.data)
		e.Start, e.data = e.Start+int64(cut), e.data[cut:]
	}
	return e, err
}

var errAtGap = errors.New("a stretch has been rotated away")

// readFrom returns up to limit bytes of a span, from the first that is left at or after an offset.
func readFrom(ctx context.Context, file logs.File, of span, start, limit int64) (excerpt, error) {
	start = min(max(start, of.Start), of.End)
	var read bytes.Buffer
	var met *logs.Gap
	err := file.CopyRange(ctx, &read, start, start+min(limit, of.End-start), func(gap *logs.Gap) error {
		met = gap
		return errAtGap
	})
	switch {
	case met != nil && read.Len() == 0 && met.To < of.End:
		e, err := readFrom(ctx, file, of, met.To, limit)
		e.Gap = &logs.Gap{From: start, To: e.Start}
		return e, err
	case met != nil && read.Len() == 0:
		return excerpt{span: span{of.End, of.End}, Gap: met}, nil
	case met != nil:
		err = nil
	case start+int64(read.Len()) < of.End:
		read.Truncate(lastBoundary(read.Bytes()))
	}
	return excerpt{span: span{start, start + int64(read.Len())}, data: read.Bytes()}, err
}

// firstBoundary returns where the first whole line starts or, if that is far in, the first whole character.
func firstBoundary(data []byte) (at int) {
	if newline := bytes.IndexByte(data[:max(0, min(len(data)-1, longestCutLine))], '\n'); newline >= 0 {
		return newline + 1
	}
	for at < min(len(data), utf8.UTFMax-1) && !utf8.RuneStart(data[at]) {
		at++
	}
	return at
}

// lastBoundary returns where the last whole line ends or, if that is far back, where the last character starts.
func lastBoundary(data []byte) (at int) {
	if at = bytes.LastIndexByte(data, '\n') + 1; at > 0 && len(data)-at <= longestCutLine {
		return at
	}
	for at = len(data) - 1; at > max(0, len(data)-utf8.UTFMax) && !utf8.RuneStart(data[at]); {
		at--
	}
	return max(at, 0)
}
