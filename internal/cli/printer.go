package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/app/tasks/runs"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/records"
)

// errMissing ends a command that has named the output that it could not show.
var errMissing = errors.New("some output is missing")

// logPrinter sends chunks of containers' logs to the right stream.
type logPrinter struct {
	cli    *cli
	screen *console
	// prefix names the container on standard output too.
	prefix bool
	// allData sends every file to standard output.
	allData bool
	// asWritten shows the stdout of task workers like that of any container.
	asWritten bool
	// unwritable, if set, is told when output cannot be written.
	unwritable func(error)
	// midLine means that the last chunk stopped within a line, which the next one goes on with.
	midLine bool
}

// print streams logs, and names what is missing. If anything is, it returns errMissing.
func (p *logPrinter) print(ctx context.Context, source *logs.Application, options logs.Options) (err error) {
	defer p.screen.release()
	var incomplete error
	options.Write = func(chunk logs.Chunk) error { return p.write(chunk, "") }
	options.Missing = func(err error) {
		incomplete = errMissing
		p.screen.notef("%v", err)
	}
	if options.Waiting == nil {
		options.Waiting = p.noteWait
	}
	if p.asWritten {
		err = source.Stream(ctx, options)
	} else {
		err = runs.Stream(ctx, source, options, p.write)
	}
	return cmp.Or(err, incomplete)
}

func (p *logPrinter) noteWait(wait logs.Wait) {
	p.screen.notef("Waiting for %s: %v", wait.For, wait.Cause)
}

// write prints a chunk. One with a note is stdout that is no task's result, and goes to standard error.
func (p *logPrinter) write(chunk logs.Chunk, note string) (err error) {
	switch {
	case p.cli.json:
		err = p.writeJSON(chunk)
	case note != "" || (chunk.File != stdoutFile && !chunk.Merged && !p.allData):
		err = p.writeNamed(p.screen.stderr, chunk, note)
	case p.prefix:
		err = p.writeNamed(p.cli.stdout, chunk, "")
	default:
		err = p.screen.writePart(p.cli.stdout, chunk.Data, chunk.More)
	}
	if err != nil && p.unwritable != nil {
		p.unwritable(err)
	}
	return err
}

func (p *logPrinter) writeNamed(w io.Writer, chunk logs.Chunk, note string) error {
	label := cmp.Or(chunk.Container.Name, chunk.Container.ID.String())
	if chunk.File != stdoutFile && chunk.File != stderrFile && !chunk.Merged {
		label += "/" + chunk.File
	}
	if note != "" {
		label += " (" + note + ")"
	}
	label = plaintext.OneLine(label) + "| "
	var named bytes.Buffer
	for line := range bytes.Lines(chunk.Data) {
		if !p.midLine {
			named.WriteString(label)
		}
		named.Write(line)
		p.midLine = line[len(line)-1] != '\n'
	}
	if p.midLine && !chunk.More {
		named.WriteByte('\n')
		p.midLine = false
	}
	return p.screen.writePart(w, named.Bytes(), chunk.More)
}

// logLine is one line of "logs --json". Bytes that JSON would garble are in base64.
type logLine struct {
	Container records.ContainerID `json:"container"`
	Name      string              `json:"name,omitempty"`
	File      string              `json:"file"`
	Text      string              `json:"text,omitempty"`
	Base64    []byte              `json:"base64,omitempty"`
}

func (p *logPrinter) writeJSON(chunk logs.Chunk) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for data := range bytes.Lines(chunk.Data) {
		line := logLine{Container: chunk.Container.ID, Name: chunk.Container.Name, File: chunk.File}
		if utf8.Valid(data) {
			line.Text = string(data)
		} else {
			line.Base64 = data
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return p.screen.write(p.cli.stdout, lines.Bytes())
}
