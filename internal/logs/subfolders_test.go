package logs

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestSubfoldersThatANodeHidesAreNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		running, linked := f.launch(2, "running", "n1"), f.launch(3, "linked", "n1")
		f.files[linked.ID]["gc/0.log"] = "paused\n"
		app := f.open()
		app.cluster.Subfolders = func(_ context.Context, c records.Container, _ string) ([]string, error) {
			// A file that is made after the listing is no folder.
			f.do(func() { f.files[running.ID]["new.log"] = "" })
			return append(slices.Collect(maps.Keys(f.files[c.ID])), "gc"), nil
		}
		got := f.streamFrom(app, Options{Select: workers})()
		assert.Equal(f, map[string]string{"linked/gc/0.log": "paused\n"}, got.text)
		require.Len(f, got.missing, 1)
		assert.Regexp(f, `^logs of running \S+ in gc/ are not shown`, got.missing[0])

		assert.Empty(f, f.streamFrom(app, Options{Select: workers, Files: []string{Stdout}})().missing)
	})
}
