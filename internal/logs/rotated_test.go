package logs

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/records"
)

var namedGap = regexp.MustCompile(`from offset (\d+) to (\d+), were rotated away`)

// withoutGaps returns what a reader that has named some gaps must have shown.
func withoutGaps(t *testing.T, written string, missing []string) (rest string) {
	end := 0
	for _, message := range missing {
		match := namedGap.FindStringSubmatch(message)
		require.NotNil(t, match, message)
		from, _ := strconv.Atoi(match[1])
		rest += written[end:from]
		end, _ = strconv.Atoi(match[2])
	}
	return rest + written[end:]
}

// race has the container write, and its node upload, between the steps of every call until the container ends.
func (n *rotatingNode) race(seed uint64, burst int) {
	random := rand.New(rand.NewPCG(seed, 0))
	n.between = func() {
		if n.lines > 300 {
			n.finish()
		} else if random.IntN(3) == 0 {
			n.print(1 + random.IntN(burst))
		} else if n.put != nil && random.IntN(8) == 0 {
			n.roll(rotation.FullFiles)
		}
	}
}

func TestAFollowerLosesNothingHoweverItRacesWithRotation(t *testing.T) {
	for seed := range uint64(20) {
		simulate(t, func(f *fake) {
			n := f.rotating(50, 1000)
			if seed%2 == 0 {
				n.put = f.aggregate()
			}
			n.race(seed, 6)
			got, notes := n.read(Options{Follow: true})()
			assert.Empty(f, append(got.missing, notes...), "seed %d", seed)
			assert.Equal(f, n.written.String(), got.text["w/stdout"], "seed %d", seed)
		})
	}
}

func TestAFollowerThatFallsBehindNamesExactlyWhatItLost(t *testing.T) {
	gaps := 0
	for seed := range uint64(20) {
		simulate(t, func(f *fake) {
			n := f.rotating(50, 1+int(seed%3))
			if seed%2 == 0 {
				n.put = f.aggregate()
			}
			n.race(seed, 12)
			got := f.streamFrom(n.open(), Options{Follow: true, Select: workers})()
			assert.Equal(f, withoutGaps(f.T, n.written.String(), got.missing), got.text["w/stdout"], "seed %d", seed)
			gaps += len(got.missing)
		})
	}
	assert.Greater(t, gaps, 20)
}

func TestAMasterSendsEachByteFromItsOwnOffset(t *testing.T) {
	for seed := range uint64(20) {
		simulate(t, func(f *fake) {
			n, whole := f.rotating(50, []int{1000, 2}[seed%2]), seed%2 == 0
			n.put = f.aggregate()
			n.race(seed, 8)
			reader := NewNodeReader(f.site, n, testApp)
			for offset, complete := int64(0), false; !complete; {
				listing, err := reader.List(f.Context(), Container{Container: n.container, Ended: f.report.State.Ended()})
				require.NoError(f, err)
				size, _ := sizeOf(listing.Files, Stdout)
				if offset < size {
					var sent strings.Builder
					var promised int64
					err = listing.Send(f.Context(), Stdout, offset, func(end int64) io.Writer { promised = end; return &sent })
					require.Equal(f, n.written.String()[offset:][:sent.Len()], sent.String(), "seed %d", seed)
					offset += int64(sent.Len())
					if gap, is := errors.AsType[*Gap](err); is && !whole {
						offset = gap.To
					} else {
						require.NoError(f, err, "seed %d", seed)
						require.Equal(f, promised, offset)
					}
				}
				complete = listing.Complete && offset == int64(n.written.Len())
				listing.Close()
			}
		})
	}
}

func TestWhatHadBeenRotatedAwayIsToldOfOnce(t *testing.T) {
	simulate(t, func(f *fake) {
		n := f.rotating(50, 1)
		n.print(22)
		n.remark(Stdout, "a remark\n")
		check := func(tail, from int, end string, wantNotes int) {
			got, notes := n.read(Options{TailLines: tail})()
			assert.Equal(f, n.written.String()[from:]+end, got.text["w/stdout"], "tail %d", tail)
			assert.Empty(f, got.missing)
			if assert.Len(f, notes, wantNotes, "tail %d", tail) && wantNotes > 0 {
				assert.Equal(f, fmt.Sprintf("The first 150 bytes of stdout of w (%s) have been rotated away.", n.container.ID), notes[0])
			}
		}
		check(0, 150, "", 1)
		check(4, 180, "", 0)
		check(7, 150, "", 0)
		check(8, 150, "", 1)

		follow := n.read(Options{Follow: true})
		f.after(time.Second, n.finish)
		got, notes := follow()
		assert.Equal(f, n.written.String()[150:]+"a remark\n", got.text["w/stdout"])
		assert.Empty(f, got.missing)
		assert.Len(f, notes, 1)
		check(4, 190, "a remark\n", 0)
		end, err := n.open().Tail(f.Context(), n.container.ID, Stdout, 4)
		require.NoError(f, err)
		assert.Equal(f, n.written.String()[190:]+"a remark\n", string(end))

		require.NoError(f, rotation.Discard(n.folder, Stdout))
		got, notes = n.read(Options{})()
		assert.Equal(f, "a remark\n", got.text["w/stdout"])
		assert.Empty(f, got.missing)
		assert.Regexp(f, "The first 220 bytes", notes)
	})
}

func TestUploadsAndTheNodesFilesAreOneLog(t *testing.T) {
	simulate(t, func(f *fake) {
		n := f.rotating(50, 2)
		n.put = f.aggregate()
		// A node that has as many uploads as it keeps casts no doubt, since the names show what is missing.
		f.site.HadoopConf[keptUploadsKey] = "2"
		n.print(11)
		n.roll(rotation.FullFiles)
		n.print(15)
		n.roll(rotation.FullFiles)
		n.print(5)
		written := n.written.String()
		check := func(end int, wantMissing int) {
			got, notes := n.read(Options{})()
			assert.Equal(f, written[:100]+written[150:end], got.text["w/stdout"])
			assert.Regexp(f, `^\[50 of the first 150 bytes of stdout of w \S+ have been rotated away.\]$`, notes)
			assert.Len(f, got.missing, wantMissing)
		}
		check(310, 0)

		f.down["n1:8042"] = true
		check(250, 1)
		f.down["n1:8042"] = false

		f.exit(n.container, 0)
		n.roll("")
		check(310, 0)
		listing, err := NewNodeReader(f.site, n, testApp).List(f.Context(), Container{Container: n.container, Ended: true})
		require.NoError(f, err)
		listing.Close()
		assert.Equal(f, []records.LogFile{{Name: Stderr}, {Name: Stdout, Size: 310}}, listing.Files)

		f.endAndAggregate()
		check(310, 0)
	})
}

func TestAnUploadThatHasYetToGetItsNameIsWaitedForOnce(t *testing.T) {
	for _, c := range []struct{ ended, finishes bool }{{false, true}, {true, true}, {false, false}} {
		simulate(t, func(f *fake) {
			n, put := f.rotating(50, 5), f.aggregate()
			var rename func()
			n.put = func(name string, content []byte) {
				put(name+".tmp", content)
				rename = func() { put(name, content) }
			}
			n.print(11)
			if c.ended {
				f.exit(n.container, 0)
				n.roll("")
			} else {
				n.roll(rotation.FullFiles)
			}
			began, wait := time.Now(), n.read(Options{})
			want := n.written.String()[100:]
			if c.finishes {
				f.after(time.Second, rename)
				want = n.written.String()
			}
			got, _ := wait()
			assert.Equal(f, want, got.text["w/stdout"])
			assert.Less(f, time.Since(began), 2*uploadTime)
		})
	}
}

func TestALogThatHasLostItsLastFileIsNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		n := f.rotating(50, 1)
		n.print(7)
		n.finish()
		require.NoError(f, os.Remove(filepath.Join(n.folder, "stdout.000000000000050.current")))
		got, _ := n.read(Options{})()
		assert.Equal(f, n.written.String()[:50], got.text["w/stdout"])
		assert.Regexp(f, "no longer has stdout from offset 50 on", got.missing)
	})
}

func TestLogsThatWereUploadedAndHaveExpiredAreNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		f.aggregate()
		c := f.launch(3, "w", "n1")
		f.exit(c, 1)
		f.files[c.ID], f.report.LogAggregation = map[string]string{"prelaunch.out": ""}, "RUNNING"
		assert.Regexp(f, "logs of w .* are missing", f.stream(Options{Select: workers})().missing)
	})
}

func TestAFollowerHurriesWhileFilesFillFast(t *testing.T) {
	simulate(t, func(f *fake) {
		n := f.rotating(100, 3)
		n.put = f.aggregate()
		wait := n.read(Options{Follow: true})
		// At the end, all that is kept lasts for less than the usual pause between polls.
		for pause := 400 * time.Millisecond; pause > 30*time.Millisecond; pause -= pause / 20 {
			f.after(pause, func() { n.print(10) })
		}
		var polls int
		f.after(10*time.Second, func() { polls = f.polls })
		f.after(10*time.Second, func() {
			assert.LessOrEqual(f, f.polls-polls, 22, "a quiet container and its master are each polled once a second")
			n.finish()
		})
		got, _ := wait()
		assert.Empty(f, got.missing)
		assert.Equal(f, n.written.String(), got.text["w/stdout"])
	})
}

func TestAFollowerKeepsNothingOfDeletedUploads(t *testing.T) {
	simulate(t, func(f *fake) {
		n := f.rotating(50, 3)
		n.put = f.aggregate()
		app := n.open()
		wait := f.streamFrom(app, Options{Follow: true, Select: workers})
		for range 20 {
			f.after(5*time.Second, func() {
				old, _ := filepath.Glob(filesystem.Local{}.Path(strings.TrimPrefix(f.site.HadoopConf[rootKey], "file://")) + "/*/*/*/*/n1_*")
				for _, upload := range old {
					require.NoError(f, os.Remove(upload))
				}
				n.print(10)
				n.roll(rotation.FullFiles)
			})
		}
		f.after(5*time.Second, n.finish)
		got := wait()
		assert.Empty(f, got.missing)
		assert.Equal(f, n.written.String(), got.text["w/stdout"])
		assert.Len(f, app.aggregated.known(n.container.ID), 2)
	})
}

func TestForgottenAttemptsAreNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		f.newAttempt()
		f.attempts = f.attempts[1:]
		_, err := f.open().Containers(f.Context())
		assert.ErrorIs(f, err, ErrIncomplete)
		assert.ErrorContains(f, err, "forgotten the attempts before number 2")
	})
}
