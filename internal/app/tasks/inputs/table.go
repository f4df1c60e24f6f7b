package inputs

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/tempfile"
)

// ReadTable is Read for a table with a header. Each shipped line is a row, as a JSON object from
// variable to value with its keys sorted. The columns are those variables, in the file's order.
func ReadTable(path string) (_ *os.File, tasks int, columns []string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, nil, err
	}
	defer file.Close()
	shipped, err := tempfile.New()
	if err != nil {
		return nil, 0, nil, err
	}
	if tasks, columns, err = copyRows(shipped, file); err == nil {
		_, err = shipped.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, nil, errors.Join(fmt.Errorf("%s: %w", path, err), shipped.Close())
	}
	return shipped, tasks, columns, nil
}

func copyRows(to io.Writer, from io.Reader) (tasks int, columns []string, err error) {
	rows := csv.NewReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	if columns, err = rows.Read(); err != nil {
		return 0, nil, err
	}
	shipped := bufio.NewWriter(to)
	encoder := json.NewEncoder(shipped)
	encoder.SetEscapeHTML(false)
	for ; ; tasks++ {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return tasks, columns, shipped.Flush()
		} else if err != nil {
			return 0, nil, err
		}
		row := map[string]string{}
		for i, cell := range cells {
			row[columns[i]] = cell
		}
		if err := encoder.Encode(row); err != nil {
			return 0, nil, err
		}
	}
}

// CheckColumns reports a column that the service cannot use, such as one that its env sets too.
func CheckColumns(columns []string, service *spec.Service) error {
	for _, column := range columns {
		if _, set := service.Env[column]; set {
			return fmt.Errorf("%s is both a column and a variable of env; rename one of them", column)
		}
	}
	return nil
}

// Variables returns a shipped row as NAME=value entries, in the order of their names.
func Variables(line []byte) ([]string, error) {
	var row map[string]string
	if err := json.Unmarshal(line, &row); err != nil {
		return nil, fmt.Errorf("reading a table's row: %w", err)
	}
	entries := make([]string, 0, len(row))
	for _, name := range slices.Sorted(maps.Keys(row)) {
		entries = append(entries, name+"="+row[name])
	}
	return entries, nil
}
