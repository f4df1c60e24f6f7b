package logs

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

// uploadWith returns Hadoop's uncompressed TFile with some of its text replaced by as many other bytes.
// In it, container 3 has "hello\n" on stdout and "no newline" on stderr.
func uploadWith(t *testing.T, oldAndNew ...string) []byte {
	file, err := os.ReadFile("../hadoop/tfile/testdata/none.tfile")
	require.NoError(t, err)
	return []byte(strings.NewReplacer(oldAndNew...).Replace(string(file)))
}

func TestAllPartsOfAnAggregatedLogAreRead(t *testing.T) {
	simulate(t, func(f *fake) {
		put := f.aggregate()
		c := f.launch(3, "w", "n1")
		f.exit(c, 0)
		f.files[c.ID], f.report.Finished = nil, time.UnixMilli(1700000009000)
		f.end(records.ApplicationFinished)
		put("n1_8041_1700000001000", uploadWith(t, "hello\n", "first\n"))
		put("n1_8041_1700000002000", uploadWith(t))
		// This file had not been deleted, and was sent again whole.
		put("n1_8041_1700000003000", uploadWith(t, "stdout", "stderr", "stderr", "stdout", "no newline", "hello\nand\n"))
		wait := f.stream(asRun)
		f.after(10*time.Second, func() { put("n1_8041_1700000009001", uploadWith(t, "hello\n", "final\n")) })
		got := wait()
		assert.Empty(f, got.missing)
		const want = "first\nhello\nand\nfinal\n"
		assert.Equal(f, want, got.text["w/stdout"])

		app := f.open()
		for offset := range len(want) + 1 {
			var rest strings.Builder
			require.NoError(f, app.Copy(f.Context(), &rest, Container{Container: c}, Stdout, int64(offset)))
			assert.Equal(f, want[offset:], rest.String())
		}
	})
}
