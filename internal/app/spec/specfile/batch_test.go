package specfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// folderWith returns a folder that holds empty files at the given paths.
func folderWith(t *testing.T, paths ...string) string {
	dir := filepath.Join(t.TempDir(), "job [v2]")
	for _, path := range paths {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), nil, 0o600))
	}
	return dir
}

func TestBatchKeysAreReadWithTheirDefaults(t *testing.T) {
	dir := folderWith(t, "t.csv", "in.txt")
	for keys, want := range map[string]spec.Tasks{
		"{table: t.csv, timeout: 5s, speculate: true}": {Table: filepath.Join(dir, "t.csv"), Retries: 2, Timeout: second(5), Speculate: true},
		"{open: true}":                         {Open: true, Retries: 2, Idle: second(60)},
		"{open: true, idle: 0s, file: in.txt}": {Open: true, Retries: 2, File: filepath.Join(dir, "in.txt")},
	} {
		s, _ := parse(t, withService("tasks: "+keys), Options{Dir: dir})
		assert.Equal(t, &want, s.Services["a"].Tasks, keys)
	}
	for written, want := range map[string]string{"out": filepath.Join(dir, "out"), "hdfs:///out": "hdfs:///out"} {
		s, _ := parse(t, "results: "+written+"\n"+withService("collect: ['logs/*.txt', '**/x']"), Options{Dir: dir})
		assert.Equal(t, want, s.Results)
		assert.Equal(t, []string{"logs/*.txt", "**/x"}, s.Services["a"].Collect)
	}
}

func TestBadBatchKeysAreRefused(t *testing.T) {
	dir := folderWith(t, "t.csv", "sub/x")
	const other = "\n  b: {resources: {memory: 1}, script: x, "
	for keys, want := range map[string]string{
		"tasks: {table: t.csv, count: 2}":                     "a.tasks: set only one of count, file and table",
		"tasks: {table: t.csv, file: t.csv}":                  "a.tasks: set only one of count, file and table",
		"tasks: {table: absent.csv}":                          "absent.csv does not exist",
		"tasks: {table: sub}":                                 "sub is not a regular file",
		"tasks: {table: t.csv, open: true}":                   "a.tasks.open: the tasks of an open queue are lines",
		"tasks: {count: 1, open: true}":                       "a.tasks.open: the tasks of an open queue are lines",
		"tasks: {count: 1, idle: 1m}":                         `a.tasks.idle: applies only with "open: true"`,
		"tasks: {count: 1, timeout: -1s}":                     "a.tasks.timeout: ",
		"tasks: {count: 1, retries: 101}":                     "a.tasks.retries: 101 is over the limit of 100",
		"tasks: {speculate: true}":                            "a.tasks: needs a count, a file, a table or",
		"collect: [/etc/passwd]":                              "reaches outside the working folder",
		"collect: [a/../../b]":                                "reaches outside the working folder",
		"collect: [~/x]":                                      "reaches outside the working folder",
		"collect: ['*/[a']":                                   "is not a valid pattern",
		"collect: ['']":                                       "a.collect[0]: must not be empty",
		"collect: x\n    restart: always":                     "never finishes, so it has no results",
		"after: [c]":                                          `a.after: there is no service "c"`,
		"after: [b]" + other + "restart: always}":             `a.after: b has "restart: always", so it never finishes`,
		"after: [b]" + other + "depends: [a]}":                "cannot wait for each other: a -> b -> a",
		"tasks: {table: t.csv}\n    env:\n      A: ${{ lr }}": `for a column of the table, write "$lr" in the script`,
	} {
		problems := problemsOf(t, withService(keys), Options{Dir: dir})
		if assert.Len(t, problems, 1, keys) {
			assert.Contains(t, problems[0].String(), want)
		}
	}
}

func TestAServiceIsCheckedAgainstItsColumns(t *testing.T) {
	columns := []string{"lr", "Model", "path"}
	command := func(args string) spec.Service { return spec.Service{Command: strings.Split(args, "·")} }
	for _, test := range []struct {
		service spec.Service
		want    string
	}{
		{spec.Service{Script: `./train "$lr" "${Model}" $PATH`, Env: spec.Env{"OUT": "$PWD/$other"}}, ""},
		{spec.Service{Script: `LR=1; for model in a; do echo $LR $model; done`}, ""},
		{command(`sh·-ec·echo $lr·$lr`), ""},
		{command(`nice·bash·-c·$lr`), ""},
		{command(`./wrapper·echo $lr`), ""},
		{command(`python·-c·print(f"{lr}")`), ""},
		{spec.Service{Env: spec.Env{"lr": "1"}}, "env.lr: the table has a column of this name too"},
		{spec.Service{Env: spec.Env{"OUT": "out-${lr}"}}, "env.OUT: $lr would stay text"},
		{spec.Service{Script: `./train "$model"`}, "script: $model would be empty, since the table's column is Model"},
		{command(`sh·-c·echo ${LR}`), "command: $LR would be empty"},
		{command(`./train·--lr=$lr`), "command: $lr would stay text"},
		{command(`./train·out-{lr}.txt`), "command: {lr} would stay text"},
		{command(`./train·${{ lr }}`), "command: ${{ lr }} would stay text"},
	} {
		if err := CheckColumns("a", &test.service, columns); test.want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "services.a."+test.want)
		}
	}
}
