package inputs

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type randomTables struct{ *rand.Rand }

func (r randomTables) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

// sheet returns a header and rows. Each row has a number, so none is empty.
func (r randomTables) sheet() (header []string, rows [][]string) {
	header = []string{"seed", "model", "note", "path", "tag"}[:1+r.IntN(5)]
	for range 1 + r.IntN(6) {
		values := []string{strconv.Itoa(r.IntN(1000)) + r.pick("", ".5", ",5")}
		for range header[1:] {
			var text string
			for range r.IntN(4) {
				text += r.pick("x", "vit", "7", "é", " ", ",", ";", "|", "\t", `"`, "\n", "#", "$(id)", `\`)
			}
			values = append(values, text)
		}
		rows = append(rows, values)
	}
	return header, rows
}

// save writes a sheet in one of the ways that spreadsheets do.
func (r randomTables) save(header []string, rows [][]string) string {
	separator, end, quoteAll := r.pick(",", ";", "\t", "|"), r.pick("\n", "\r\n", "\r"), r.IntN(4) == 0
	before, after := r.pick("", "", separator), r.pick("", "", separator, separator+separator)
	padding := strings.Repeat(separator, len(header)-1)
	lines := []string{}
	if r.IntN(6) == 0 {
		lines = append(lines, "sep="+separator)
	}
	for i := r.IntN(3); i > 0 && len(header) > 1; i-- {
		lines = append(lines, r.pick("Sweep", "Runs of May: all", `"Runs, again"`)+r.pick("", padding+before+after))
	}
	for _, values := range append([][]string{header}, rows...) {
		if r.IntN(5) == 0 {
			lines = append(lines, r.pick("", before+padding+after))
		}
		cells := make([]string, len(values))
		for i, value := range values {
			if cells[i] = value; quoteAll || strings.ContainsAny(value, separator+"\"\n") {
				cells[i] = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
			}
		}
		lines = append(lines, before+strings.Join(cells, separator)+after)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n")+r.pick("", "\n"), "\n", end)
}

func TestASavedSheetGivesItsOwnRowsOrAMessage(t *testing.T) {
	const sheets = 500
	refused := 0
	for seed := range uint64(sheets) {
		random := randomTables{rand.New(rand.NewPCG(seed, 0))}
		header, rows := random.sheet()
		text := random.save(header, rows)
		var shipped bytes.Buffer
		tasks, columns, err := copyRows(&shipped, strings.NewReader(text))
		if fault, is := errors.AsType[*tableFault](err); is {
			require.NotZero(t, fault.line, "seed %d: %q", seed, text)
			t.Logf("seed %d: %q: %v", seed, text, err)
			refused++
			continue
		}
		require.NoError(t, err)
		require.Equal(t, header, columns, "seed %d: %q", seed, text)
		require.Equal(t, len(rows), tasks, "seed %d: %q", seed, text)
		decoder := json.NewDecoder(&shipped)
		for _, values := range rows {
			var got map[string]string
			require.NoError(t, decoder.Decode(&got))
			for i, value := range values {
				require.Equal(t, value, got[header[i]], "seed %d: %q", seed, text)
			}
		}
	}
	assert.Less(t, refused, sheets/100, "few of these are ambiguous")
}

func FuzzTable(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "sep=;\rT;\ra;b\r\"1\r\"\"\";0,5", "lr\n0,1\n", "a\tb\n\"x\t1\n", "a | b\n1 | \"2\" \nTotal |"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var shipped bytes.Buffer
		tasks, columns, err := copyRows(&shipped, strings.NewReader(text))
		if err != nil {
			require.ErrorAs(t, err, new(*tableFault))
			return
		}
		require.NotZero(t, tasks)
		require.Equal(t, tasks, bytes.Count(shipped.Bytes(), []byte("\n")))
		for line := range bytes.Lines(shipped.Bytes()) {
			entries, err := Variables(line)
			require.NoError(t, err)
			require.Len(t, entries, len(columns))
			for _, entry := range entries {
				require.Regexp(t, `^[A-Za-z_]\w*=[^\x00]*$`, entry)
			}
		}
	})
}
