package logs

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

func ifileFixture(t *testing.T, name string) []byte {
	file, err := os.ReadFile("../hadoop/ifile/testdata/" + name)
	require.NoError(t, err)
	return file
}

// rollingIFile returns the name of Hadoop's rolling IFile, the note that was beside it during its third
// upload, and the file as it stood after each upload. These hold container 3:
//
//	stdout     one       one two   one two three
//	stderr     same      same      same
//	app.log.1  first     again     again
func rollingIFile(t *testing.T) (name string, note []byte, after [][]byte) {
	file, mark := ifileFixture(t, "rolling.ifile"), sha256.Sum256([]byte(testApp.String()))
	for end := len(mark); end < len(file); {
		end += bytes.Index(file[end:], mark[:]) + len(mark)
		after = append(after, file[:end])
	}
	note = ifileFixture(t, "rolling.checksum")
	return string(note[4 : len(note)-8]), note, after
}

// rollingContainer starts container 3 under another framework's master, on a site that aggregates logs.
func (f *fake) rollingContainer() (files map[string]string, upload func(name string, content []byte)) {
	delete(f.files[f.master().ID], containerlist.FileName)
	return f.files[f.grant(3, "n1").ID], f.aggregate()
}

// endAndAggregate ends the application as it is once its nodes have uploaded and deleted everything.
func (f *fake) endAndAggregate() {
	f.end(records.ApplicationFinished)
	f.report.LogAggregation = "SUCCEEDED"
	for id := range f.files {
		if id != f.master().ID {
			f.files[id] = nil
		}
	}
}

// withRotatedFile returns a TFile in which container 3 has only a.lg.1 and b.lg.1, of 6 and 10 bytes.
func withRotatedFile(t *testing.T, text string) []byte {
	return uploadWith(t, "stdout", "a.lg.1", "stderr", "b.lg.1", "hello\n", text)
}

func onlyThird(c Container) bool { return c.ID.Sequence() == 3 }

// withoutLists drops the news that another framework's master keeps no container list.
func withoutLists(missing []string) (rest []string) {
	for _, message := range missing {
		if !strings.Contains(message, "the master keeps no list") {
			rest = append(rest, message)
		}
	}
	return rest
}

func TestAnUnfinishedIFileIsWaitedFor(t *testing.T) {
	file := ifileFixture(t, "gz.ifile")
	for _, written := range []int{0, 10, 32, 1000, len(file) - 1} {
		simulate(t, func(f *fake) {
			put := f.aggregate()
			c := f.launch(3, "w", "n1")
			f.exit(c, 0)
			f.files[c.ID] = nil
			f.end(records.ApplicationFinished)
			put("n1_8041", file[:written])
			wait := f.stream(asRun)
			f.after(5*time.Second, func() { put("n1_8041", file) })
			got := wait()
			assert.Empty(f, got.missing)
			assert.Equal(f, map[string]string{"w/stdout": "hello\n", "w/stderr": "no newline"}, got.text)

			put("n1_8041", file[:written])
			f.report.LogAggregation = "TIME_OUT"
			missing := f.stream(asRun)().missing
			require.Len(f, missing, 1)
			assert.Contains(f, missing[0], "n1_8041 cannot be read: its node has not finished writing it")
		})
	}
}

func TestARollingIFileRepeatsNothing(t *testing.T) {
	name, note, after := rollingIFile(t)
	simulate(t, func(f *fake) {
		files, put := f.rollingContainer()
		check := func(stdout, rotated string) {
			got := f.stream(Options{Select: onlyThird})()
			assert.Equal(f, map[string]string{"3/stdout": stdout, "3/stderr": "same\n", "3/app.log.1": rotated}, got.text)
			assert.Empty(f, withoutLists(got.missing))
		}
		files[Stdout], files[Stderr], files["app.log.1"] = "one\n", "same\n", "first\n"
		wait := f.stream(Options{Follow: true, Select: onlyThird})
		f.after(10*time.Second, func() {
			put(name, after[0])
			f.report.LogAggregation, files[Stdout] = "RUNNING", "one\ntwo\n"
		})
		check("one\ntwo\n", "first\n")

		f.after(10*time.Second, func() { delete(files, "app.log.1") })
		f.after(10*time.Second, func() { files["app.log.1"] = "again\n" })
		check("one\ntwo\n", "first\nagain\n")

		// While the third upload is written, only the node's note says where the second ends.
		f.after(10*time.Second, func() {
			put("n1_8041-checksum", note)
			put(name, after[2][:len(after[2])-100])
			files[Stdout] = "one\ntwo\nthree\n"
		})
		check("one\ntwo\nthree\n", "first\nagain\n")

		f.after(10*time.Second, func() {
			put(name, after[2])
			f.endAndAggregate()
		})
		check("one\ntwo\nthree\n", "first\nagain\n")
		followed := wait()
		assert.Equal(f, map[string]string{"3/stdout": "one\ntwo\nthree\n", "3/stderr": "same\n", "3/app.log.1": "first\nagain\n"}, followed.text)
		assert.Empty(f, followed.missing)
	})
}

func TestARollingIFileWhoseNodeDiedIsReadAsFarAsItGoes(t *testing.T) {
	name, note, after := rollingIFile(t)
	simulate(t, func(f *fake) {
		_, put := f.rollingContainer()
		put("n1_8041-checksum", note)
		put(name, after[2][:len(after[2])-1])
		f.endAndAggregate()
		f.report.LogAggregation, f.down["n1:8042"] = "TIME_OUT", true
		got := f.stream(Options{Select: onlyThird})()
		assert.Equal(f, "one\ntwo\n", got.text["3/stdout"])
		require.NotEmpty(f, got.missing)
		assert.Regexp(f, "may be incomplete: .* its node has not finished writing it", got.missing[0])
	})
}

func TestRolledTFilesComeBeforeTheNodesFile(t *testing.T) {
	simulate(t, func(f *fake) {
		files, put := f.rollingContainer()
		upload := func(text string) {
			put(fmt.Sprint("n1_8041_", time.Now().UnixMilli()), withRotatedFile(t, text))
			f.report.LogAggregation = "RUNNING"
		}
		options := Options{Select: onlyThird, Files: []string{"a.lg.1"}}
		check := func(want string) {
			got := f.stream(options)()
			assert.Equal(f, want, got.text["3/a.lg.1"])
			assert.Empty(f, withoutLists(got.missing))
		}
		follow := options
		follow.Follow, files["a.lg.1"] = true, "fir"
		wait := f.stream(follow)
		// The file grows, is uploaded and is deleted between two polls.
		f.after(5*time.Second, func() {
			upload("first\n")
			delete(files, "a.lg.1")
		})
		check("first\n")
		// The next is uploaded, and its deletion is put off.
		f.after(5*time.Second, func() { files["a.lg.1"] = "again\n" })
		f.after(5*time.Second, func() { upload("again\n") })
		check("first\nagain\n")
		// It gains a line that no upload will have. A follower has seen that, and must skip nothing for it.
		f.after(5*time.Second, func() { files["a.lg.1"] += "late\n" })
		f.after(5*time.Second, func() { files["a.lg.1"] = "third\n" })
		check("first\nagain\nthird\n")
		f.after(5*time.Second, func() {
			upload("third\n")
			f.endAndAggregate()
		})
		check("first\nagain\nthird\n")
		followed := wait()
		assert.Equal(f, "first\nagain\nlate\nthird\n", followed.text["3/a.lg.1"])
		assert.Empty(f, followed.missing)
	})
}

func TestAFollowerOutlastsTheUploadsThatItHasRead(t *testing.T) {
	simulate(t, func(f *fake) {
		_, put := f.rollingContainer()
		put("n1_8041_1700000001000", withRotatedFile(t, "first\n"))
		f.report.LogAggregation = "RUNNING"
		wait := f.stream(Options{Follow: true, Select: onlyThird, Files: []string{"a.lg.1"}})
		f.after(time.Minute, func() {
			old, err := filepath.Glob(filesystem.Local{}.Path(strings.TrimPrefix(f.site.HadoopConf[rootKey], "file://")) + "/*/*/*/*/n1_*")
			require.NoError(f, err)
			require.NoError(f, os.Remove(old[0]))
			put("n1_8041_1700000002000", uploadWith(t, "stderr", "a.lg.1"))
			f.endAndAggregate()
		})
		got := wait()
		assert.Equal(f, "first\nno newline", got.text["3/a.lg.1"])
		assert.Empty(f, got.missing)
	})
}

func TestARegularUploadJustAfterTheEndIsNotTakenForTheLast(t *testing.T) {
	simulate(t, func(f *fake) {
		files, put := f.rollingContainer()
		files[Stdout] = "still on the node\n"
		f.report.State, f.report.Finished, f.report.LogAggregation = records.ApplicationKilled, time.Now(), "RUNNING"
		put(fmt.Sprint("n1_8041_", time.Now().UnixMilli()+1), withRotatedFile(t, "first\n"))
		wait := f.stream(Options{Select: onlyThird, Files: []string{Stdout, "a.lg.1"}})
		assert.Equal(f, map[string]string{"3/stdout": "still on the node\n", "3/a.lg.1": "first\n"}, wait().text)
	})
}

func TestContainersThatEndedAreFoundInRolledUploads(t *testing.T) {
	simulate(t, func(f *fake) {
		_, put := f.rollingContainer()
		put("n1_8041_1700000001000", uploadWith(t))
		f.report.LogAggregation = "RUNNING"
		containers, err := f.open().Containers(f.Context())
		assert.ErrorIs(f, err, ErrIncomplete, "others may have ended since the upload")
		require.Len(f, containers, 3)
		assert.True(f, containers[1].Ended)
		assert.False(f, containers[2].Ended)
	})
}

func TestUploadsThatANodeMayHaveDeletedAreNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		_, put := f.rollingContainer()
		f.site.HadoopConf[keptUploadsKey] = "3"
		f.endAndAggregate()
		for i := range 3 {
			assert.NotContains(f, fmt.Sprint(f.stream(Options{})().missing), "keeps only")
			put(fmt.Sprint("n1_8041_170000000100", i), uploadWith(t))
		}
		got := f.stream(Options{Select: onlyThird})()
		assert.Equal(f, "hello\nhello\nhello\n", got.text["3/stdout"])
		require.NotEmpty(f, got.missing)
		assert.Contains(f, got.missing[0], "may be incomplete: n1:8041 keeps only its last 3 uploads")
	})
}
