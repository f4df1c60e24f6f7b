//go:build unix

package results

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/filetree"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.Join(strings.Fields(string(out)), " ")
}

// gather runs a script in a copy of some shipped files, and gathers what it leaves.
func gather(t *testing.T, script string, patterns ...string) (*Gathered, error) {
	parent := t.TempDir()
	shell(t, parent, `mkdir -p shipped/lib/none; echo secret >outside.csv; cd shipped
		echo 1 >input.csv; echo 1 >lib/a.csv; echo 1 >lib/b.csv; ln -s "$PWD/../outside.csv" cached.csv`)
	shipped, err := filetree.Read(filepath.Join(parent, "shipped"))
	require.NoError(t, err)
	folder, err := filetree.NewFolder(shipped, filepath.Join(parent, "run"))
	require.NoError(t, err)
	shell(t, folder.Path(), script)
	defer os.RemoveAll(folder.Path())
	return Gather(folder.Path(), patterns, shipped, filepath.Join(parent, "gathered"))
}

func TestPatternsMatchAsInAShell(t *testing.T) {
	const script = `mkdir -p .bobbin d/e/empty; touch a.csv b.txt .hidden.csv .bobbin/x.csv d/c.csv d/.dot d/e/f.csv
		echo 2 >>lib/b.csv; ln -s / root`
	for patterns, want := range map[string]string{
		"*.csv":             "a.csv",
		".*":                ".hidden.csv",
		"./[!a].* b.txt":    "b.txt",
		"*/*.csv":           "d/c.csv lib/b.csv",
		"**/*.csv":          "a.csv d/c.csv d/e/f.csv lib/b.csv",
		"d/ d/c.csv":        "d/.dot d/c.csv d/e/empty d/e/f.csv",
		"d/e/**":            "d/e/empty d/e/f.csv",
		"lib":               "lib/b.csv",
		".bobbin/* nothing": "",
		"a.csv/below":       "",
	} {
		gathered, err := gather(t, script, strings.Fields(patterns)...)
		require.NoError(t, err, patterns)
		var names []string
		for _, file := range gathered.files {
			names = append(names, file.Name)
		}
		assert.Equal(t, want, strings.Join(names, " "), patterns)
	}
}

func TestWhatCannotBeAResultIsNamed(t *testing.T) {
	for _, test := range []struct{ script, pattern, want string }{
		{"mkfifo pipe", "*", `"pipe": it is a pipe`},
		{"ln -s ../outside.csv out", "*", `"out": it is a link`},
		{"ln -s .. up", "up/*.csv", `"up": it is a link`},
		{"mkdir d; ln -s /etc/passwd d/x", "d", `"d/x": it is a link`},
		{"mkdir d; ln -s . d/loop", "d", `"d/loop": it is a link to a folder that it is in`},
		{"touch 12:30", "*", `"12:30": HDFS takes only`},
		{"touch stdout", ".", `"stdout": the command's own output`},
		{"mkdir d; cd d; seq 0 10000 | xargs touch", "d", "one run may have 10000 files"},
	} {
		_, err := gather(t, test.script, test.pattern)
		require.ErrorContains(t, err, test.want)
	}
}

func TestGatheredFilesArriveAsTheyWere(t *testing.T) {
	bothWays(t, func(w *world) {
		gathered, err := gather(w.T, `mkdir -p d/empty; seq 50000 >d/large; echo small >tool; chmod +x tool; ln -s d/large z; : >none`, ".")
		require.NoError(w, err)
		assert.Equal(w, 5, gathered.Len())
		w.mustSubmit(linesJob("a"))
		run := success("map", 0, "printed")
		run.Files = gathered
		w.save(run)
		require.NoError(w, gathered.Remove())
		assert.NoDirExists(w, gathered.folder)

		assert.Equal(w, "0=printed", w.outputs("map"))
		assert.Equal(w, ". ./d ./d/empty ./d/large ./none ./stdout ./tool ./z small", shell(w.T, filepath.Join(w.dir, "map/0"),
			`find . | LC_ALL=C sort; seq 50000 | cmp - d/large; cmp z d/large; test -x tool -a ! -x z -a ! -L z; cat tool`))
	})
}
