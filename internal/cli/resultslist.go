package cli

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/results"
)

// This file prints the record of results, a task at a time.

type resultRow struct {
	Service string `json:"service"`
	Task    int    `json:"task"`
	// A table's row has Columns in place of Input. InputBase64 is for a line that JSON would garble.
	Input       string            `json:"input,omitempty"`
	InputBase64 []byte            `json:"inputBase64,omitempty"`
	Columns     map[string]string `json:"columns,omitempty"`
	State       results.State     `json:"state"`
	Exit        *int              `json:"exitStatus,omitempty"`
	TimedOut    bool              `json:"timedOut,omitempty"`
	Resumed     bool              `json:"resumed,omitempty"`
	Missing     string            `json:"missing,omitempty"`
	Node        string            `json:"node,omitempty"`
	Container   string            `json:"container,omitempty"`
	Started     time.Time         `json:"started,omitzero"`
	Ended       time.Time         `json:"finished,omitzero"`
}

func newResultRow(task results.Task, isTable bool) (resultRow, error) {
	r := resultRow{
		Service: task.Service, Task: task.Task, State: task.State, TimedOut: task.TimedOut, Resumed: task.Resumed, Missing: task.Missing,
		Node: task.Node, Container: task.Container, Started: task.Started, Ended: task.Ended,
	}
	if task.State != results.Unfinished {
		r.Exit = &task.Exit
	}
	if isTable {
		if err := json.Unmarshal(task.Input, &r.Columns); err != nil {
			return r, fmt.Errorf("the row of %s/%d is damaged: %w", task.Service, task.Task, err)
		}
	} else if r.Input = string(task.Input); !utf8.Valid(task.Input) {
		r.InputBase64 = task.Input
	}
	return r, nil
}

func (r resultRow) exitText() string {
	if r.Exit == nil {
		return ""
	}
	return strconv.Itoa(*r.Exit)
}

// A resultsPrinter prints rows in one form. Its errors are kept for the output's Flush.
type resultsPrinter struct {
	print func(resultRow)
	end   func()
}

func (c *cli) listResults(ctx context.Context, reader *results.Reader, services []string, flags resultsFlags, tally *resultsTally) (err error) {
	out := bufio.NewWriterSize(c.stdout, pieceBytes)
	var printer resultsPrinter
	switch {
	case c.json:
		printer = resultsAsJSON(out)
	case flags.csv:
		printer = resultsAsCSV(out, reader, services)
	default:
		printer = resultsAsTable(out, reader)
	}
	for i := 0; i < len(services) && err == nil; i++ {
		err = reader.Tasks(ctx, services[i], func(task results.Task) error {
			if tally.add(task); flags.failed && task.State == results.Succeeded {
				return nil
			}
			r, err := newResultRow(task, reader.Columns(task.Service) != nil)
			if err == nil {
				printer.print(r)
				_, err = out.Write(nil)
			}
			return err
		})
	}
	printer.end()
	return withWriteError(err, out.Flush())
}

func resultsAsJSON(out *bufio.Writer) resultsPrinter {
	stream, separator, end := &jsonStream{Writer: out}, "\n  ", "]\n"
	stream.put("[")
	return resultsPrinter{
		print: func(r resultRow) {
			stream.put(separator)
			stream.put(string(stream.encode(r)))
			separator, end = ",\n  ", "\n]\n"
		},
		end: func() { stream.put(end) },
	}
}

func resultsAsTable(out *bufio.Writer, reader *results.Reader) resultsPrinter {
	const bytesBesideInput = 200
	table, held := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), 0
	row(table, "SERVICE", "TASK", "STATE", "EXIT", "TIME", "NODE", "INPUT")
	flush := func() { held, _ = 0, table.Flush() }
	return resultsPrinter{end: flush, print: func(r resultRow) {
		for _, column := range reader.Columns(r.Service) {
			r.Input += column + "=" + r.Columns[column] + " "
		}
		exit := r.exitText()
		if r.TimedOut {
			exit = "timeout"
		}
		row(table, r.Service, r.Task, r.State, exit, runTime(r.Started, r.Ended), r.Node, r.Input)
		if held += bytesBesideInput + len(r.Input); held >= tableBlock {
			flush()
		}
	}}
}

// recordColumns start each row of the CSV. The tables' own columns follow.
var recordColumns = []string{"service", "task", "state", "exit", "timed_out", "started", "seconds", "node", "input"}

func resultsAsCSV(out *bufio.Writer, reader *results.Reader, services []string) resultsPrinter {
	header, columns := slices.Clone(recordColumns), []string(nil)
	for _, service := range services {
		for _, column := range reader.Columns(service) {
			if slices.Contains(columns, column) {
				continue
			}
			// A column is a variable's name, so none has a dot of its own.
			if columns = append(columns, column); slices.Contains(recordColumns, strings.ToLower(column)) {
				column = "input." + column
			}
			header = append(header, asCell(column))
		}
	}
	table := csv.NewWriter(out)
	_ = table.Write(header)
	return resultsPrinter{end: table.Flush, print: func(r resultRow) {
		var timedOut, started, seconds string
		if r.Exit != nil {
			timedOut, started = strconv.FormatBool(r.TimedOut), r.Started.UTC().Format(time.RFC3339)
			seconds = strconv.FormatFloat(max(r.Ended.Sub(r.Started), 0).Seconds(), 'f', 3, 64)
		}
		cells := []string{r.Service, strconv.Itoa(r.Task), string(r.State), r.exitText(), timedOut, started, seconds, r.Node, r.Input}
		for _, column := range columns {
			cells = append(cells, r.Columns[column])
		}
		for i, cell := range cells {
			cells[i] = asCell(cell)
		}
		_ = table.Write(cells)
	}}
}

var (
	startsFormula = lazyregexp.New(`^([\t\r]|\s*[-+=@＝＋－＠])`)
	plainNumber   = lazyregexp.New(`^[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?$`)
)

// asCell puts an apostrophe before text that a spreadsheet would take for a formula.
func asCell(text string) string {
	if startsFormula().MatchString(text) && !plainNumber().MatchString(text) {
		return "'" + text
	}
	return text
}
