package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	stdoutFile = "stdout"
	stderrFile = "stderr"
)

// openLogs returns a reader of an application's logs, which lasts until the command ends.
func (c *cli) openLogs(rm *rmclient.Client, id records.ApplicationID) (*logs.Application, error) {
	nm, err := nmclient.New(rm, nmclient.Options{})
	if err != nil {
		return nil, err
	}
	source := logs.Open(logs.Cluster{Site: site.Config(rm.Options()), RM: rm, NM: nm}, id)
	c.onExit(func() {
		source.Close()
		nm.Close()
	})
	return source, nil
}

// logsOf is openLogs for an APP argument. It does not check that the cluster knows the application,
// because aggregated logs can still be read after YARN has forgotten it.
func (c *cli) logsOf(name string) (*logs.Application, error) {
	id, err := c.applicationID(name)
	if err != nil {
		return nil, err
	}
	rm, err := c.connect()
	if err != nil {
		return nil, err
	}
	return c.openLogs(rm, id)
}

func (c *cli) logsCommand() *cobra.Command {
	var options logs.Options
	var prefix bool
	cmd := &cobra.Command{
		Use:   "logs APP [CONTAINER...]",
		Short: "Print containers' output",
		Long: `Print containers' output, while the application runs or after it has ended.

Their standard output goes to standard output unchanged. Other log files go to
standard error, each line after its container's name; with --file, they go to
standard output. CONTAINER is an id, a name such as web_0, a service, or "master".`,
		Example:           "  bobbin logs $app -f\n  bobbin logs $app web_0 --file stderr --tail 50",
		Args:              argumentCount(1, anyNumber),
		ValidArgsFunction: c.completeApplication(c.completeContainers),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := c.logsOf(args[0])
			if err != nil {
				return err
			}
			out := &logPrinter{cli: c, screen: c.newConsole(), prefix: prefix, allData: options.Files != nil}
			return printLogs(cmd.Context(), source, options, newSelection(args[1:]), out)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on until the application ends")
	flags.Func("tail", "start with the last `N` lines of each file", func(text string) (err error) {
		if options.TailLines, err = parseCount(text); err == nil && options.TailLines == 0 {
			return errors.New("expected 1 or more")
		}
		return err
	})
	flags.StringSliceVar(&options.Files, "file", nil, "print only these log `FILES`, such as stdout or stderr")
	flags.BoolVar(&prefix, "prefix", false, prefixUsage)
	return c.withJSON(cmd)
}

const prefixUsage = "put the container's name before each line of standard output too"

func printLogs(ctx context.Context, source *logs.Application, options logs.Options, wanted *selection, out *logPrinter) error {
	incomplete := false
	options.Select, options.Write = wanted.matches, out.write
	options.Missing = func(err error) {
		incomplete = true
		out.screen.notef("warning: %v", err)
	}
	if err := source.Stream(ctx, options); err != nil {
		return err
	}
	if incomplete {
		return errors.Join(wanted.check(), errors.New("some logs are missing"))
	}
	return wanted.check()
}

// selection picks containers by id, name or service. With no names it picks all.
type selection struct {
	names   []string
	matched map[string]bool
}

func newSelection(names []string) *selection {
	return &selection{names: names, matched: map[string]bool{}}
}

func (s *selection) matches(container logs.Container) bool {
	picked := len(s.names) == 0
	service := container.Name[:max(0, strings.LastIndex(container.Name, "_"))]
	for _, name := range s.names {
		if name == container.ID.String() || name == container.Name || (name == service && name != "") {
			picked, s.matched[name] = true, true
		}
	}
	return picked
}

// check reports a name that picked nothing.
func (s *selection) check() error {
	if i := slices.IndexFunc(s.names, func(name string) bool { return !s.matched[name] }); i >= 0 {
		return fmt.Errorf(`the application has no container %q; "bobbin containers" lists them`, s.names[i])
	}
	return nil
}

// logPrinter sends chunks of containers' logs to the right stream.
type logPrinter struct {
	cli    *cli
	screen *console
	// prefix names the container on standard output too.
	prefix bool
	// allData sends every file to standard output.
	allData bool
}

func (p *logPrinter) write(chunk logs.Chunk) error {
	if p.cli.json {
		return p.writeJSON(chunk)
	}
	if chunk.File != stdoutFile && !p.allData {
		return p.writeNamed(p.cli.stderr, chunk)
	}
	if p.prefix {
		return p.writeNamed(p.cli.stdout, chunk)
	}
	return p.screen.write(p.cli.stdout, chunk.Data)
}

func (p *logPrinter) writeNamed(w io.Writer, chunk logs.Chunk) error {
	label := chunk.Container.Name
	if label == "" {
		label = chunk.Container.ID.String()
	}
	if chunk.File != stdoutFile && chunk.File != stderrFile {
		label += "/" + chunk.File
	}
	label = oneLine(label) + "| "
	var named bytes.Buffer
	for line := range bytes.Lines(chunk.Data) {
		named.WriteString(label)
		named.Write(bytes.TrimSuffix(line, []byte("\n")))
		named.WriteByte('\n')
	}
	return p.screen.write(w, named.Bytes())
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
