//go:build unix

package filetree

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func shell(t testing.TB, dir, script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", script, output)
	return string(output)
}

const describe = `ls -ld $(find .) | awk '{print $1, $9}'; cat file */sub/*`

func TestRenewUndoesWhatARunDid(t *testing.T) {
	from, runs := t.TempDir(), t.TempDir()
	shell(t, from, `umask 077; chmod 700 .; echo old >file; touch -t 202001010000 file
		for d in small large; do mkdir -p $d/sub; echo old >$d/sub/a; echo old >$d/sub/b; ln -s a $d/sub/link; done`)
	require.NoError(t, os.WriteFile(from+"/large/padding", make([]byte, records.CopyLimit), 0o400))
	want := shell(t, from, describe)
	source, err := Read(from)
	require.NoError(t, err)
	folder, err := NewFolder(source, runs+"/first")
	require.NoError(t, err)
	shell(t, folder.Path(), `test large/padding -ef `+from+`/large/padding; test ! small/sub/a -ef `+from+`/small/sub/a`)

	for i, script := range []string{
		`echo new >file; echo new >>small/sub/a`,
		`chmod 400 file`,
		`touch added small/sub/added large/sub/added`,
		`echo new >new; mv new large/sub/a; rm large/sub/b; ln -sf b large/sub/link`,
		`rm -r large/sub; ln -s ../small/sub large/sub`,
		`rm large/sub/a; mkdir large/sub/a; mv small moved`,
		`mkdir -p a/b; touch a/b/c; chmod 0 a/b a large/sub .`,
		`rm -r "$PWD"`,
	} {
		shell(t, folder.Path(), script)
		require.NoError(t, folder.Renew(filepath.Join(runs, strconv.Itoa(i))), script)
		assert.Equal(t, want, shell(t, folder.Path(), describe), script)
		assert.Equal(t, want, shell(t, from, describe), script)
	}
	info, err := os.Stat(folder.Path() + "/file")
	require.NoError(t, err)
	assert.Equal(t, 2020, info.ModTime().In(time.Local).Year())
}

// BenchmarkEnvironment uses a folder of 50,000 files in 5,000 folders, as a Python environment is.
func BenchmarkEnvironment(b *testing.B) {
	from := b.TempDir()
	for i := range 50_000 {
		dir := filepath.Join(from, "env", strconv.Itoa(i/1000), strconv.Itoa(i/10))
		require.NoError(b, os.MkdirAll(dir, 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), nil, 0o500))
	}
	source, err := Read(from)
	require.NoError(b, err)
	var folder *Folder
	b.Run("make", func(b *testing.B) {
		for b.Loop() {
			folder, err = NewFolder(source, filepath.Join(b.TempDir(), "run"))
			require.NoError(b, err)
		}
	})
	b.Run("renew", func(b *testing.B) {
		runs := b.TempDir()
		folder, err = NewFolder(source, filepath.Join(runs, "run"))
		require.NoError(b, err)
		for i := 0; b.Loop(); i++ {
			require.NoError(b, folder.Renew(filepath.Join(runs, strconv.Itoa(i))))
		}
	})
}
