package page

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/logs"
)

// A quote has up to quotedLines of a log's last quotedBytes. On the application's page it has only
// briefLines, and of those briefCharacters.
const (
	quotedBytes     = 16 << 10
	quotedLines     = 40
	briefLines      = 5
	briefCharacters = 1000
)

// lineEnds makes a line of each state of a progress bar, as a browser would.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A quote is the last lines of what a container, or one task in it, wrote to one log.
type quote struct {
	File, Text string
	// Cut means that more comes before.
	Cut bool
	// Link is set for each request, since it carries that one's filters.
	Link string

	container string
	of        logs.Span
}

// quotes is what is shown of a container's or a task's output. Empty logs are left out.
type quotes struct {
	Of []quote
	// Note says why there is nothing, or what may be missing.
	Note string
	// final means that the output has been read whole, and will not change.
	final bool
}

func (q quotes) areFinal() bool { return q.final }

// readQuotes quotes a part of each of stderr and stdout.
func readQuotes(ctx context.Context, container logs.Container, files []logs.File, stderr, stdout logs.Span) (q quotes, _ error) {
	for _, wanted := range []struct {
		name string
		of   logs.Span
	}{{logs.Stderr, stderr}, {logs.Stdout, stdout}} {
		file, err := logs.FindFile(files, wanted.name)
		of := wanted.of.Within(file)
		if err != nil || of.Start == of.End || slices.ContainsFunc(q.Of, func(other quote) bool { return other.File == file.Name }) {
			continue
		}
		end, err := file.Before(ctx, of, of.End, quotedBytes)
		if err != nil {
			return q, err
		}
		found := quote{File: file.Name, Text: lineEnds.Replace(end.Text()), Cut: end.Start > of.Start, container: container.ID.String(), of: wanted.of}
		q.Of = append(q.Of, found.last(quotedLines))
	}
	if len(q.Of) == 0 {
		q.Note = "It printed nothing."
	}
	return q, nil
}

func (q quote) last(count int) quote {
	lines := strings.Split(strings.TrimRight(q.Text, "\n"), "\n")
	q.Text, q.Cut = strings.Join(lines[max(0, len(lines)-count):], "\n"), q.Cut || len(lines) > count
	return q
}

// linked returns a copy in which each quote leads to its log.
func (q quotes) linked(to links) quotes {
	q.Of = slices.Clone(q.Of)
	for i, each := range q.Of {
		q.Of[i].Link = to.span(each.container, each.File, each.of)
	}
	return q
}

// brief is linked, with only the very last lines.
func (q quotes) brief(to links) quotes {
	q = q.linked(to)
	for i := range q.Of {
		q.Of[i] = q.Of[i].last(briefLines)
		if text := []rune(q.Of[i].Text); len(text) > briefCharacters {
			q.Of[i].Text, q.Of[i].Cut = string(text[len(text)-briefCharacters:]), true
		}
	}
	return q
}

// A failureKey names one failure. The generation is -1 unless it is that of a gang's member.
type failureKey struct {
	container  string
	generation int
}

// quoteFailure returns what a container printed last before it failed, or a note of why that cannot be had.
func (p *fullPage) quoteFailure(patience context.Context, failed api.Container, taken *snapshot) quotes {
	key := failureKey{failed.ID, -1}
	if failed.Generation != nil {
		key.generation = *failed.Generation
	}
	q, err := p.failures.get(patience, key, func(ctx context.Context) (quotes, error) {
		container, err := p.findLogs(ctx, key.container)
		if err != nil {
			return quotes{}, err
		}
		files, doubt := p.logs.OpenFiles(ctx, container)
		if doubt != nil && len(files) == 0 {
			return quotes{}, doubt
		}
		stderr, stdout := logs.WholeLog, logs.WholeLog
		if key.generation >= 0 {
			if stderr.End, err = endOfGeneration(ctx, files, key.generation); err != nil {
				return quotes{}, err
			}
		}
		ranOn := stderr != logs.WholeLog
		if ranOn {
			stdout = logs.Span{} // Nothing in that marks the generations.
		}
		q, err := readQuotes(ctx, container, files, stderr, stdout)
		if ranOn && len(q.Of) == 0 {
			q.Note = "It printed nothing to stderr in that generation or before."
		}
		if q.final = doubt == nil && (ranOn || container.Ended || taken.Ended); doubt != nil {
			q.Note = doubt.Error()
		}
		return q, err
	})
	if err != nil {
		return quotes{Note: describeUnread(err)}
	}
	return q
}

func describeUnread(err error) string {
	if errors.Is(err, errStillReading) {
		return "Reading the logs…"
	}
	return "The logs cannot be read: " + err.Error()
}

// endOfGeneration returns where, in a member's stderr, its agent notes the start of a later generation.
// Without such a note, the generation goes to the end of the file.
func endOfGeneration(ctx context.Context, files []logs.File, generation int) (int64, error) {
	file, err := logs.FindFile(files, logs.Stderr)
	if err != nil {
		return 0, err
	}
	for from := int64(0); from < file.Size; {
		e, err := file.From(ctx, logs.WholeLog.Within(file), from, searchWindow)
		if err != nil {
			return 0, err
		}
		for _, match := range generationNote().FindAllSubmatchIndex(e.Data, -1) {
			if number, _ := strconv.Atoi(string(e.Data[match[2]:match[3]])); number > generation {
				return e.Start + int64(match[0]), nil
			}
		}
		from = e.End
	}
	return logs.WholeLog.End, nil
}

// searchWindow is how much of a log is searched at a time.
const searchWindow = 8 << 20

var generationNote = lazyregexp.New("bobbin: " + strings.Replace(api.GenerationStarts, "%d", `(\d+)`, 1) + "\n")
