package master

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
)

func TestARotatedLogIsServedAsOneFile(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		id := h.launchJob()
		h.nodeLogs.append("stdout.000000000000004", "two\n")
		h.nodeLogs.append("stdout.000000000000012", "six\n")
		h.nodeLogs.append("stdout.000000000000016.current", "ten\n")
		h.nodeLogs.append("stdout", "a remark\n")
		expect := func(path string, code int, text string) {
			t.Helper()
			got, reply := h.call("GET", "/containers/job/logs"+path, "")
			assert.Equal(t, code, got, path)
			assert.Contains(t, reply, text)
		}
		expect("", http.StatusOK, `[{"name":"stderr","size":0},{"name":"stdout","size":20}]`)
		expect("/stdout?offset=14", http.StatusOK, "x\nten")
		expect("/stdout?offset=1", http.StatusGone, "goes on at offset 4")
		expect("/stdout?offset=21", http.StatusBadRequest, "has 20 bytes")
		expect("/stdout?skip=yes", http.StatusBadRequest, "true or false")

		check := func(follow bool, want string) {
			var out strings.Builder
			var skipped []int64
			log := client.Log{Container: "job", File: "stdout", Skipped: func(from, to int64) { skipped = append(skipped, from, to) }}
			require.NoError(t, h.client.CopyLog(t.Context(), &out, log, follow))
			assert.Equal(t, want, out.String())
			assert.Equal(t, []int64{0, 4, 8, 12}, skipped)
		}
		check(false, "two\nsix\nten\n")
		h.cluster.Exit(id, 0)
		h.awaitEvent(api.EventExited)
		check(true, "two\nsix\nten\na remark\n")
	})
}
