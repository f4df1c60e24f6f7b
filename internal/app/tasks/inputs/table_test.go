package inputs

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// rowsOf returns what is shipped for a table, and its columns.
func rowsOf(t testing.TB, text string) (rows string, columns []string, err error) {
	shipped, tasks, columns, err := ReadTable(fileWith(t, text))
	if err != nil {
		return "", nil, err
	}
	defer shipped.Close()
	lines, err := io.ReadAll(shipped)
	require.NoError(t, err)
	require.Equal(t, tasks, strings.Count(string(lines), "\n"))
	return string(lines), columns, nil
}

func TestATableIsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "model,lr,note\nvit,0.1,café\nbert,0.2,\n"
	const want = `{"lr":"0.1","model":"vit","note":"café"}` + "\n" + `{"lr":"0.2","model":"bert","note":""}` + "\n"
	with := func(old, replacement string) string { return strings.ReplaceAll(clean, old, replacement) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "tabs": with(",", "\t"), "semicolons": with(",", ";"), "pipes": with(",", "|"),
		"sep line": "sep=;\r\n" + with(",", ";"), "another sep": "sep=^\n" + with(",", "^"),
		"BOM": "\ufeff" + clean, "UTF-16": utf16, "CRLF": with("\n", "\r\n"), "CR": with("\n", "\r"), "CRCRLF": with("\n", "\r\r\n"),
		"no final newline":      strings.TrimSuffix(clean, "\n"),
		"quoted":                `"model","lr","note"` + "\n" + `"vit","0.1","café"` + "\n" + `"bert","0.2",""`,
		"empty rows":            "\n,,\n" + with("\n", "\n \n,,\n"),
		"trailing columns":      with("\n", ",,\n"),
		"trailing in rows only": "model,lr,note\nvit,0.1,café,\nbert,0.2,,\n",
		"trailing in header":    with("note", "note,"),
		"leading column":        ",model,lr,note\n,vit,0.1,café\n,bert,0.2,\n",
		"title":                 "Sweep\n" + clean,
		"padded titles":         "Sweep,,\n\"May, 2024\",,\n,,\n" + clean,
		"title with a comma":    "Sweep, second try\n" + clean,
		"comma over semicolons": "Sweep, May, again\n" + with(",", ";"),
		"title with quotes":     "\"Best\" runs\n" + clean,
		"comments":              "# Exported: 2024-05-01\n# By: a,b\n" + clean,
		"spaces around names":   with("model,lr,note", " model , lr ,\u00a0note "),
		"spaces for looks":      "model | lr  | note\nvit   | 0.1 | \"café\"\nbert  | 0.2 |\n",
		"joined files":          with("bert", "\ufeffmodel,lr,note\nbert"),
	} {
		rows, columns, err := rowsOf(t, text)
		if assert.NoError(t, err, name) {
			assert.Equal(t, want, rows, name)
			assert.Equal(t, []string{"model", "lr", "note"}, columns, name)
		}
	}
	rows, columns, err := rowsOf(t, "note,lr,model\ncafé,0.1,vit\n,0.2,bert\n")
	require.NoError(t, err)
	assert.Equal(t, want, rows)
	assert.Equal(t, []string{"note", "lr", "model"}, columns)
}

func TestValuesArriveAsWritten(t *testing.T) {
	for text, want := range map[string][]string{
		"a,b\n007, $(x) <&> \n":                          {"a=007", "b= $(x) <&> "},
		"a,b\r\n\"x,\"\"y\"\"\r\nz\",5\" disk\r\n":       {"a=x,\"y\"\nz", `b=5" disk`},
		"a\tb\n\"hi\" there\t\"open\n":                   {`a="hi" there`, `b="open`},
		"a\tb\n\"two\nlines\"\tx,y;z\n":                  {"a=two\nlines", "b=x,y;z"},
		"a;b\n0,1;0,2\n":                                 {"a=0,1", "b=0,2"},
		"a,b\nx|y,z\np|q,r\n":                            {"a=x|y", "b=z", "a=p|q", "b=r"},
		"lr\n0,1\n1\n1.000,5\n":                          {"lr=0,1", "lr=1", "lr=1.000,5"},
		"lr\n0,1\n0,2\n":                                 {"lr=0,1", "lr=0,2"},
		"lr;\n0,1;\n;\n0,2;\n":                           {"lr=0,1", "lr=0,2"},
		",lr\n,1\n":                                      {"lr=1"},
		"name\n\"Smith, J\"\n,,\n\"Doe, J\"\n":           {"name=Smith, J", "name=Doe, J"},
		"sep=;\nname\nSmith, J\nDoe, J\n":                {"name=Smith, J", "name=Doe, J"},
		"prompt\nhi, you\n\"so\" it is\na, b, c\n":       {"prompt=hi, you", `prompt="so" it is`, "prompt=a, b, c"},
		"url\nhttp://a/?x=1,2\nhttp://b/\n":              {"url=http://a/?x=1,2", "url=http://b/"},
		"size\n10k\n5\n6\n":                              {"size=10k", "size=5", "size=6"},
		"id,n\nr1,bad\nr2,5\nr3,6\n":                     {"id=r1", "n=bad", "id=r2", "n=5", "id=r3", "n=6"},
		"depth\nNone\n5\n10\n":                           {"depth=None", "depth=5", "depth=10"},
		"op,n\nmean,1\nmax,2\nsum,4\n":                   {"n=1", "op=mean", "n=2", "op=max", "n=4", "op=sum"},
		"n\n1\n2\n3\n":                                   {"n=1", "n=2", "n=3"},
		"learning rate,batch-size,Size (MB)\n1,2,3\n":    {"Size_MB=3", "batch_size=2", "learning_rate=1"},
		"path,user,seconds\n/bin,me,3\n":                 {"path=/bin", "seconds=3", "user=me"},
		"My sweep\n\nmodel,opt\nvit,adam\n":              {"model=vit", "opt=adam"},
		"type,n\ntype,1\nother,2\n":                      {"n=1", "type=type", "n=2", "type=other"},
		"Runs: second try\nmodel,opt\nvit,adam\nx,sgd\n": {"model=vit", "opt=adam", "model=x", "opt=sgd"},
	} {
		rows, _, err := rowsOf(t, text)
		assert.NoError(t, err, "%q", text)
		var got []string
		for line := range strings.Lines(rows) {
			entries, err := Variables([]byte(line))
			require.NoError(t, err)
			got = append(got, entries...)
		}
		assert.Equal(t, want, got, "%q", text)
	}
}

func TestHTMLIsNotEscapedInARow(t *testing.T) {
	rows, _, err := rowsOf(t, "a\n<b>&\n")
	require.NoError(t, err)
	assert.Equal(t, `{"a":"<b>&"}`+"\n", rows)
}

func TestBadTablesAreRefusedWithTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                              "inputs.txt is empty",
		"sep=;\n;;\n":                                   "inputs.txt is empty",
		"a,b\n,\n":                                      ":1: the table has no tasks",
		"PK\x03\x04\x14\x00":                            "is a workbook",
		"\xd0\xcf\x11\xe0\xa1":                          "is a workbook",
		"a,b\n1,2\n\"x\ncaf\xe9\",3\n":                  ":4: the line is not UTF-8",
		"\ufeffa,b\ncaf\xe9,3\n":                        ":2: the line is not UTF-8",
		"a\x00,\x00b\x00\n\x00":                         ":1: the row holds a NUL byte",
		"vit,0.1\nbert,0.2\n":                           `:1: "0.1" looks like a value`,
		"vit,adam\nvit,sgd\n":                           `:1: "vit" looks like a value`,
		"a.txt\nb.txt\n":                                `:1: "a.txt" looks like a value`,
		"run1\nrun2\n":                                  `:1: "run1" looks like a value`,
		"a,b,c\n1,2,3\n\n4,5\n":                         ":4: this row has 2 cells, but the header on line 1 has 3",
		"a,b\r\n\r\n\r\n\n\r\r\n1\n":                    ":7: this row has 1 cell",
		"a,b\nx,y\np,q,r\n":                             ":3: this row has 3 cells, but the header on line 1 has 2",
		"a,b\nx|y,z\np|q\n":                             ":1: this may be a title",
		"lr,b,c\n1,x,\n0,5,x,\n":                        ":3: this row has 4 cells, but line 2 has 3",
		"Title\na,b,c\n1,2\n3,4,5,6\n":                  ":3: this row has 2 cells",
		",model,opt\nx,vit,adam\ny,t,sgd\n":             ":2: column 1 has a value here, but no name in the header on line 1",
		"Group,Values,\na,b,c\nx,1,2\n":                 ":2: this row looks like a header",
		"Author,Bob\nmodel,lr\nx,1\ny,2\n":              ":2: this row looks like a header or units",
		"Runs, May\n\nmodel,opt\na,b\nc,d\n":            ":3: this row looks like a header or units",
		"model,mass\n,kg\nx,1\ny,2\n":                   ":2: this row looks like a header or units",
		"My sweep\nlr\n1\n2\n":                          ":2: this row looks like a header or units",
		"My files\nfile\na.txt\nb.txt\n":                ":2: this row looks like a header or units",
		"Sweep\n\nmodel\nvit\nbert\n":                   ":3: this row looks like a header or units",
		"Sweep,\n,\nmodel,\nvit,\nbert,\n":              ":3: this row looks like a header or units",
		"# Made: today\nmodel\nvit\n":                   ":1: \"# Made: today\" looks like a title",
		"name\nSmith, John\nDoe, Jane\n":                ":1: this may be a title, or the header of one column",
		"|a|b|\n|---|---|\n|x|y|\n":                     ":2: this row only underlines the header",
		"a,b;c\nx,y;z\n":                                ":1: both ';' and ',' could separate",
		"a,n\nx,1\ny,2\nTotal,3\n":                      ":4: this row looks like a total",
		"a,n\nx,1\ny,2\nTOTAL,9\n":                      ":4: this row looks like a total",
		"a,n\nx,1\ny,2\nz,4\n,7\n":                      ":5: this row looks like a total",
		"a,n,b\nx,1,p\nSubtotal,1,\ny,2,q\n":            ":3: this row looks like a total",
		"a,n\nx,1\n,\nMade by hand,\n":                  ":4: this row looks like a note",
		"a,b\nx,y\nb,a\np,q\n":                          ":3: this row has the names of the header on line 1",
		"word\nx\nword\n":                               ":3: this row has the names of the header on line 1",
		"a,b\n1,\"open\n2,x\n":                          ":2: a cell starts with a quote",
		"a\n\"open\nx\n":                                ":2: a cell starts with a quote",
		"a\tb\n1\t\"x\n2\ty\"\n":                        ":2: a quote here joins lines",
		"batch size,batch-size\n1,2\n":                  ":1: columns 1 and 2 would both be the variable batch_size",
		"Größe,b\n1,2\n":                                `:1: "Größe" cannot name a variable`,
		"2nd,b\n1,2\n":                                  `:1: "2nd" cannot name a variable`,
		"a,b\n1," + strings.Repeat("x", maxLineBytes):   ":2: the row is over the limit of 64 KiB",
		"a,b\n1," + strings.Repeat(`\`, maxLineBytes/2): ":2: the row is over the limit of 64 KiB",
		strings.Repeat("x", 20*maxLineBytes):            ":1: the row is over the limit of 64 KiB",
		strings.Repeat(" ", 999) + "\n" + strings.Repeat(strings.Repeat(" ", 999)+"\n", 600) + "a\n1\n": "too many empty rows",
	} {
		_, _, err := rowsOf(t, text)
		assert.ErrorContains(t, err, want, "%.60q", text)
	}
}

func TestAColumnCannotSetAReservedVariable(t *testing.T) {
	for _, name := range strings.Fields("PATH IFS BASH_ENV ENV LD_PRELOAD LD-PRELOAD BOBBIN_TASK HOME USER CONTAINER_ID UID RANDOM SECONDS _") {
		_, _, err := rowsOf(t, name+",b\n1,2\n")
		assert.ErrorContains(t, err, fmt.Sprintf(":1: the column %q would set a variable that", name))
		assert.ErrorContains(t, err, "rename the column")
	}
}

func TestRowsPastTheSampleAreCheckedToo(t *testing.T) {
	const count = 40_000
	text := "a;b\r\n" + strings.Repeat("1,5;\"two\r\nlines\"\r\n", count)
	require.Greater(t, len(text), sampleBytes)
	rows, _, err := rowsOf(t, text)
	require.NoError(t, err)
	assert.True(t, rows == strings.Repeat(`{"a":"1,5","b":"two\nlines"}`+"\n", count))
	_, _, err = rowsOf(t, text+"1,2\r\n")
	assert.ErrorContains(t, err, fmt.Sprintf(":%d: this row has 1 cell", 2*count+2))
}
