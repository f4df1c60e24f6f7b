package logs

import (
	"bytes"
	"context"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/plaintext"
)

// longestCutLine is how much of a line an excerpt gives up, so as to begin or end with a whole one.
const longestCutLine = 4 << 10

// A Span is the bytes of a log from one offset up to another.
type Span struct{ Start, End int64 }

// WholeLog goes to the end of any log.
var WholeLog = Span{0, math.MaxInt64}

// Within returns what a file has of a span.
func (s Span) Within(file File) Span {
	end := min(s.End, file.Size)
	return Span{min(s.Start, end), end}
}

// An Excerpt is an unbroken stretch of a log.
type Excerpt struct {
	Span
	Data []byte
	// Gap is set if what comes just before it has been rotated away.
	Gap *Gap
}

// Text is what it says, without colour codes.
func (e Excerpt) Text() string { return plaintext.WithoutEscapes(string(e.Data)) }

// Before returns up to limit bytes of a span that end at an offset. The span must be within the file. Like From, it
// cuts between lines where it can, so one excerpt's Start is the place at which the one before it should end.
func (f File) Before(ctx context.Context, of Span, end, limit int64) (Excerpt, error) {
	end = min(max(end, of.Start), of.End)
	e := Excerpt{Span: Span{max(of.Start, end-limit), end}}
	var read bytes.Buffer
	err := f.CopyRange(ctx, &read, e.Start, e.End, func(gap *Gap) error {
		read.Reset()
		e.Start, e.End, e.Gap = gap.To, max(e.End, gap.To), gap
		return nil
	})
	if e.Data = read.Bytes(); e.Start > of.Start && e.Gap == nil {
		cut := firstBoundary(e.Data)
		e.Start, e.Data = e.Start+int64(cut), e.Data[cut:]
	}
	return e, err
}

var errAtGap = errors.New("a stretch has been rotated away")

// From returns up to limit bytes of a span, from the first that is left at or after an offset.
func (f File) From(ctx context.Context, of Span, start, limit int64) (Excerpt, error) {
	start = min(max(start, of.Start), of.End)
	var read bytes.Buffer
	var met *Gap
	err := f.CopyRange(ctx, &read, start, start+min(limit, of.End-start), func(gap *Gap) error {
		met = gap
		return errAtGap
	})
	switch {
	case met != nil && read.Len() == 0 && met.To < of.End:
		e, err := f.From(ctx, of, met.To, limit)
		e.Gap = &Gap{From: start, To: e.Start}
		return e, err
	case met != nil && read.Len() == 0:
		return Excerpt{Span: Span{of.End, of.End}, Gap: met}, nil
	case met != nil:
		err = nil
	case start+int64(read.Len()) < of.End:
		read.Truncate(lastBoundary(read.Bytes()))
	}
	return Excerpt{Span: Span{start, start + int64(read.Len())}, Data: read.Bytes()}, err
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
