package logs

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestFollowDeliversWholeLinesOnce(t *testing.T) {
	simulate(t, func(f *fake) {
		wait := f.stream(Options{Follow: true, Select: workers})
		var a, b records.Container
		f.after(time.Second, func() { a, b = f.launch(2, "a", "n1"), f.launch(3, "b", "n2") })
		f.after(time.Second, func() { f.files[a.ID]["stdout"] += "one\ntw" })
		f.after(time.Second, func() { f.files[b.ID]["stderr"] += "between\n" })
		f.after(time.Second, func() { f.files[a.ID]["stdout"] += "o\nno newline" })
		f.after(time.Second, func() {
			f.exit(a, 0)
			f.exit(b, 1)
			brief := f.launch(4, "brief", "n1")
			f.files[brief.ID]["stdout"] = "never seen running\n"
			f.exit(brief, 0)
			f.end(records.ApplicationFinished)
		})
		ended := time.Now()
		got := wait()
		assert.Equal(f, []string{"one\n", "between\n", "two\n", "no newline", "never seen running\n"}, got.chunks)
		assert.Equal(f, "one\ntwo\nno newline", got.text["a/stdout"])
		assert.Empty(f, got.missing)
		assert.LessOrEqual(f, time.Since(ended), 10*time.Millisecond, "the end is not waited out")
		assert.Equal(f, len(strings.Join(got.chunks, "")+f.files[f.master().ID][containerlist.FileName]), f.bytes, "nothing is fetched twice")
	})
}

func TestFollowWaitsForLastWords(t *testing.T) {
	simulate(t, func(f *fake) {
		worker := f.launch(2, "worker", "n1")
		wait := f.stream(Options{Follow: true})
		f.after(time.Second, func() {
			f.end(records.ApplicationFinished)
			f.live[f.master().ID] = f.master()
		})
		f.after(250*time.Millisecond, func() { f.files[worker.ID]["stderr"] = "got TERM\n" })
		f.after(2*time.Second, func() {
			f.files[f.master().ID]["stdout"] = "after unregistering\n"
			clear(f.live)
		})
		assert.Equal(f, map[string]string{"worker/stderr": "got TERM\n", "master/stdout": "after unregistering\n"}, wait().text)
	})
}

func TestFollowCrossesAttempts(t *testing.T) {
	simulate(t, func(f *fake) {
		kept := f.launch(2, "kept", "n1")
		f.files[kept.ID]["stdout"] = "before\n"
		wait := f.stream(Options{Follow: true, Select: workers})
		f.after(time.Second, func() {
			delete(f.live, f.master().ID)
			f.newAttempt()
			f.record(containerlist.Entry{Container: kept})
			f.files[f.launch(2, "new", "n2").ID]["stdout"] = "second attempt\n"
		})
		f.after(time.Second, func() {
			f.files[kept.ID]["stdout"] += "after\n"
			f.exit(kept, 4)
			f.end(records.ApplicationKilled)
		})
		assert.Equal(f, map[string]string{"kept/stdout": "before\nafter\n", "new/stdout": "second attempt\n"}, wait().text)

		containers, err := f.open().Containers(f.Context())
		require.NoError(f, err)
		var rows []string
		for _, c := range containers {
			rows = append(rows, fmt.Sprintf("%d %s %t %d", c.ID.Attempt.Number, c.Name, c.Ended, c.Exit))
		}
		assert.Equal(f, []string{"1 master true -1000", "1 kept true 4", "2 master true -1000", "2 new true -1000"}, rows)
	})
}

func TestABrokenTransferResumes(t *testing.T) {
	simulate(t, func(f *fake) {
		log := numbered(0, 100_000) + strings.Repeat("x", 3*MaxChunk)
		f.files[f.launch(2, "big", "n1").ID]["stdout"] = log
		f.breakAfter = 100_003
		got := f.stream(Options{Select: workers})()
		assert.True(f, log == got.text["big/stdout"])
		for _, chunk := range got.chunks {
			assert.Less(f, len(chunk), 2*MaxChunk, "a long line is not held whole")
		}
	})
}

func TestMissingLogsAreNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		gone, emptied, other := f.launch(2, "gone", "n1"), f.launch(3, "emptied", "n1"), f.launch(4, "other", "n1")
		f.exit(gone, 0)
		f.exit(emptied, 0)
		f.files[gone.ID], f.files[emptied.ID], f.files[other.ID] = nil, map[string]string{}, map[string]string{"app.log": "x"}
		unlaunched := f.grant(5, "n1")
		f.files[unlaunched.ID] = nil
		for sequence := range int64(20) {
			f.launch(10+sequence, "cut-off", "dead")
		}
		f.hung["dead:8042"] = true
		f.files[f.launch(99, "fine", "n1").ID]["stdout"] = "ok\n"

		began := time.Now()
		got := f.stream(Options{Select: workers, Files: []string{"stdout"}})()
		assert.Equal(f, map[string]string{"fine/stdout": "ok\n"}, got.text)
		require.Len(f, got.missing, 23)
		assert.Regexp(f, `^logs of gone \(container_\S+02\) on n1:8041 are missing: not found`, got.missing[0])
		assert.Regexp(f, `^logs of emptied .* no longer has them`, got.missing[1])
		assert.Regexp(f, `^other .* has no stdout: its log files are app.log`, got.missing[2])
		assert.Regexp(f, `^logs of cut-off .* on dead:8041 are missing: .*sent nothing`, got.missing[3])
		assert.Less(f, time.Since(began), nodePatience+3*stallLimit, "a dead node is waited for once, not for each container")
	})
}

func TestALogThatVanishesWhileFollowedIsNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		worker := f.launch(2, "worker", "n1")
		f.files[worker.ID]["stdout"] = "first\n"
		wait := f.stream(Options{Follow: true, Select: workers})
		f.after(time.Second, func() {
			delete(f.files[worker.ID], "stdout")
			f.exit(worker, 0)
			f.end(records.ApplicationFinished)
		})
		got := wait()
		assert.Equal(f, "first\n", got.text["worker/stdout"])
		require.Len(f, got.missing, 1)
		assert.Regexp(f, `^stdout of worker .* may be cut short`, got.missing[0])
	})
}

func TestAnUnreadableContainerListIsNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		f.launch(2, "listed", "n1")
		f.files[f.master().ID][containerlist.FileName] += "garbage\n"
		containers, err := f.open().Containers(f.Context())
		assert.ErrorIs(f, err, ErrIncomplete)
		assert.Len(f, containers, 2)
		assert.Equal(f, []string{err.Error()}, f.stream(Options{})().missing)
	})
}

func TestFollowFindsContainersOfAMasterWithNoContainerList(t *testing.T) {
	simulate(t, func(f *fake) {
		delete(f.files[f.master().ID], containerlist.FileName)
		wait := f.stream(Options{Follow: true, Select: workers})
		f.after(time.Second, func() { f.files[f.grant(2, "n1").ID] = map[string]string{"syslog": "foreign\n"} })
		f.after(time.Second, func() { f.end(records.ApplicationFinished) })
		assert.Equal(f, map[string]string{"2/syslog": "foreign\n"}, wait().text)
	})
}

func TestTruncationIsNoticed(t *testing.T) {
	simulate(t, func(f *fake) {
		c := f.launch(2, "rotating", "n1")
		f.files[c.ID]["stdout"] = "a long first line\n"
		wait := f.stream(Options{Follow: true, Select: workers})
		f.after(time.Second, func() {
			f.files[c.ID]["stdout"] = "fresh\n"
			f.end(records.ApplicationFinished)
		})
		got := wait()
		assert.Equal(f, "a long first line\nfresh\n", got.text["rotating/stdout"])
		assert.Len(f, got.missing, 1)
	})
}

func TestTails(t *testing.T) {
	simulate(t, func(f *fake) {
		c := f.launch(2, "w", "n1")
		for _, test := range []struct {
			log   string
			lines int
			want  string
		}{
			{"", 2, ""},
			{"a\n", 2, "a\n"},
			{"a\nb\nc\n", 2, "b\nc\n"},
			{"a\nb\nc", 2, "b\nc"},
			{"a\n\n\n", 2, "\n\n"},
			{numbered(0, 300_000), 5000, numbered(295_000, 300_000)},
		} {
			f.files[c.ID]["stderr"], f.bytes = test.log, 0
			assert.Equal(f, test.want, f.stream(Options{Select: workers, TailLines: test.lines})().text["w/stderr"])
			tail, err := f.open().Tail(f.Context(), c.ID, "stderr", test.lines)
			require.NoError(f, err)
			assert.Equal(f, test.want, string(tail))
			assert.Less(f, f.bytes, 300_000)
		}
		f.files[c.ID]["stderr"] = strings.Repeat("x", 2*maxTail)
		tail, err := f.open().Tail(f.Context(), c.ID, "stderr", 1)
		require.NoError(f, err)
		assert.Len(f, tail, maxTail)
	})
}

func TestAWriteErrorEndsTheStream(t *testing.T) {
	simulate(t, func(f *fake) {
		f.files[f.launch(2, "w", "n1").ID]["stdout"] = "line\n"
		broken := errors.New("broken pipe")
		assert.ErrorIs(f, f.open().Stream(f.Context(), Options{Follow: true, Write: func(Chunk) error { return broken }}), broken)
	})
}

func TestALargeApplicationIsPolledGently(t *testing.T) {
	simulate(t, func(f *fake) {
		f.site.Cluster = "yarn"
		var last records.Container
		for sequence := range int64(1000) {
			last = f.launch(2+sequence, "idle", "n1")
		}
		f.files[last.ID]["stdout"] = "found\n"
		wait := f.stream(Options{Follow: true, Select: workers})
		f.after(time.Minute, func() {
			assert.Less(f, f.polls, 60*150)
			assert.Equal(f, len("found\n"+f.files[f.master().ID][containerlist.FileName]), f.bytes, "every container got its turn")
			f.end(records.ApplicationKilled)
		})
		assert.Equal(f, map[string]string{"idle/stdout": "found\n"}, wait().text)
	})
}

func TestSilentContainersArePolledLessThanOneThatWrites(t *testing.T) {
	simulate(t, func(f *fake) {
		f.site.Cluster = "yarn"
		writer := f.launch(2, "writer", "n1")
		f.files[writer.ID]["stdout"] = "first\n"
		for sequence := range int64(100) {
			f.launch(3+sequence, "silent", "n1")
		}
		wait := f.stream(Options{Follow: true, Select: workers})
		var before int
		f.after(time.Minute, func() {
			assert.Less(f, f.polls, 60*15)
			f.files[writer.ID]["stdout"], before = "first\nsecond\n", f.bytes
		})
		f.after(2*time.Second, func() {
			assert.Equal(f, len("second\n"), f.bytes-before)
			f.end(records.ApplicationKilled)
		})
		assert.Equal(f, map[string]string{"writer/stdout": "first\nsecond\n"}, wait().text)
	})
}

func TestSilentContainersYieldToThoseThatEnd(t *testing.T) {
	simulate(t, func(f *fake) {
		f.site.Cluster = "yarn"
		late := f.launch(2, "late", "n1")
		var short []records.Container
		for sequence := range int64(200) {
			short = append(short, f.launch(3+sequence, "short", "n1"))
		}
		wait := f.stream(Options{Follow: true, Select: workers})
		var before int
		f.after(2*time.Second, func() { f.files[late.ID]["stdout"], before = "late\n", f.polls })
		for _, c := range short[:20] {
			f.after(time.Second, func() { f.exit(c, 0) })
		}
		f.after(0, func() { assert.Less(f, f.polls-before, 150, "180 silent containers were polled meanwhile") })
		for _, c := range short[20:32] {
			f.after(time.Second, func() { f.exit(c, 0) })
		}
		f.after(0, func() {
			assert.Greater(f, f.polls-before, 200, "their turn has come, though containers are still ending")
			f.end(records.ApplicationKilled)
		})
		assert.Equal(f, map[string]string{"late/stdout": "late\n"}, wait().text)
	})
}

func TestAHungNodeDoesNotKeepHoldingUpTheOthers(t *testing.T) {
	simulate(t, func(f *fake) {
		f.launch(2, "cut-off", "dead")
		f.hung["dead:8042"] = true
		healthy := f.launch(3, "healthy", "n1")
		wait := f.stream(Options{Follow: true, Select: workers})
		var before int
		f.after(time.Minute, func() { f.files[healthy.ID]["stdout"], before = "prompt\n", f.bytes })
		f.after(time.Second, func() {
			assert.Equal(f, len("prompt\n"), f.bytes-before)
			f.end(records.ApplicationKilled)
		})
		assert.Len(f, wait().missing, 1)
	})
}
