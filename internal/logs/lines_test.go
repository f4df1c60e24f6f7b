package logs

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestLongLinesDoNotMix(t *testing.T) {
	simulate(t, func(f *fake) {
		a, b := f.launch(2, "a", "n1"), f.launch(3, "b", "n2")
		wait := f.stream(asRun)
		const steps, step = 5, 4 << 20 // more than the spool keeps in memory
		for range steps {
			f.after(time.Second, func() {
				f.files[a.ID][Stdout] += strings.Repeat("a", step)
				f.files[b.ID][Stdout] += strings.Repeat("b", step)
			})
		}
		f.after(time.Second, func() { f.files[b.ID][Stdout] += "\n" })
		f.after(time.Second, func() { f.end(records.ApplicationFinished) })
		got := wait()
		assert.True(f, strings.Repeat("b", steps*step)+"\n"+strings.Repeat("a", steps*step) == strings.Join(got.chunks, ""))
		for _, chunk := range got.chunks {
			require.LessOrEqual(f, len(chunk), MaxChunk)
		}
	})
}

func TestALineThatHasBegunWaitsForItsNode(t *testing.T) {
	simulate(t, func(f *fake) {
		long := strings.Repeat("a", 5*MaxChunk) + "\n"
		f.files[f.launch(2, "a", "n1").ID][Stdout], f.files[f.launch(3, "b", "n2").ID][Stdout] = long, "b\n"
		f.breakAfter = 3 * MaxChunk
		var text strings.Builder
		require.NoError(f, f.open().Stream(f.Context(), Options{
			Select: workers, Missing: func(err error) { assert.NoError(f, err) },
			Write: func(chunk Chunk) error {
				if text.Len() == 0 {
					f.do(func() { f.down["n1:8042"] = true })
					go f.after(10*time.Second, func() { clear(f.down) })
				}
				text.Write(chunk.Data)
				assert.Equal(f, text.Len() < len(long), chunk.More)
				return nil
			},
		}))
		assert.True(f, long+"b\n" == text.String())
	})
}
