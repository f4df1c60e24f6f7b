package logs

import (
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// asRun is what `bobbin run` asks for.
var asRun = Options{Follow: true, Select: workers, Files: []string{Stdout, Stderr}, TaskIndex: true}

// announce lists a container whose launch has yet to be sent.
func (f *fake) announce(sequence int64, host string) records.Container {
	c := f.grant(sequence, host)
	f.record(containerlist.Entry{Name: "w", Container: c})
	return c
}

func (f *fake) killMaster() {
	delete(f.live, f.master().ID)
	f.newAttempt()
}

// exitLater records an end as a later attempt does, which knows nothing but the id.
func (f *fake) exitLater(c records.Container, status records.ExitStatus) {
	f.exit(records.Container{ID: c.ID}, status)
}

func TestOnlyAContainerThatRanHasLogsToMiss(t *testing.T) {
	for name, test := range map[string]struct {
		happen  func(*fake)
		missing string
	}{
		"listed, and the master died before the launch": {happen: func(f *fake) {
			f.files[f.announce(2, "n1").ID] = nil
			f.killMaster()
		}},
		"listed, and released by the next attempt": {happen: func(f *fake) {
			c := f.announce(2, "n1")
			f.files[c.ID] = nil
			f.killMaster()
			f.exitLater(c, records.ExitAborted)
		}},
		"never listed, and released by the next attempt": {happen: func(f *fake) {
			c := f.grant(2, "n1")
			f.down["n1:8042"], f.down[""] = true, true
			f.killMaster()
			f.exitLater(c, records.ExitAborted)
		}},
		"the launch failed on a dead node": {happen: func(f *fake) {
			f.exit(f.announce(2, "n1"), records.ExitAborted)
			f.down["n1:8042"] = true
		}},
		"stopped while its files were fetched": {happen: func(f *fake) {
			c := f.launch(2, "w", "n1")
			f.files[c.ID] = map[string]string{}
			f.exit(c, records.ExitStopped)
		}},
		"stopped in the node's launch script": {happen: func(f *fake) {
			c := f.launch(2, "w", "n1")
			f.files[c.ID] = map[string]string{"prelaunch.out": "Setting up"}
			f.exit(c, 143)
		}},
		"a master died before it made its list": {happen: func(f *fake) {
			f.report.State = records.ApplicationAccepted
			delete(f.files[f.master().ID], containerlist.FileName)
			f.killMaster()
		}},
		"a master could not be launched": {happen: func(f *fake) {
			f.attempts[0].Diagnostics = "Error launching appattempt_1700000000000_0001_000001. Got exception"
			f.attempts[0].Master.NodeAddress, f.down["dead"] = "dead", true
			f.killMaster()
		}},
		"only the next attempt saw it succeed": {missing: `^logs of w .* on n1:8041 are missing`, happen: func(f *fake) {
			c := f.announce(2, "n1")
			f.files[c.ID] = nil
			f.killMaster()
			f.exitLater(c, 0)
		}},
		"it may have started, and its node is gone": {missing: `^logs of w .* are missing`, happen: func(f *fake) {
			f.announce(2, "n1")
			f.down["n1:8042"] = true
			f.killMaster()
		}},
		"its node restarted and forgot it": {missing: `^logs of w .* are missing`, happen: func(f *fake) {
			c := f.launch(2, "w", "n1")
			f.files[c.ID] = nil
			f.exit(c, records.ExitAborted)
		}},
		"its stdout was deleted": {missing: `^stdout of w .* is missing`, happen: func(f *fake) {
			c := f.launch(2, "w", "n1")
			delete(f.files[c.ID], Stdout)
			f.exit(c, 0)
		}},
		"an earlier master's node is gone": {missing: `^some containers may be missing`, happen: func(f *fake) {
			f.attempts[0].Master.NodeAddress, f.down["dead"] = "dead", true
			f.killMaster()
		}},
		"the last master's list was deleted": {missing: `^some containers may be missing`, happen: func(f *fake) {
			f.killMaster()
			delete(f.files[f.master().ID], containerlist.FileName)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fake) {
				test.happen(f)
				f.end(records.ApplicationFinished)
				got := f.stream(asRun)()
				if test.missing == "" {
					assert.Empty(f, got.missing)
					assert.Empty(f, got.waits)
					return
				}
				require.Len(f, got.missing, 1)
				assert.Regexp(f, test.missing, got.missing[0])
			})
		})
	}
}

func TestAContainerThatNeverRanIsNotAwaitedAmongAggregatedLogs(t *testing.T) {
	simulate(t, func(f *fake) {
		f.aggregate()
		stopped := f.launch(2, "w", "n1")
		f.exit(stopped, records.ExitStopped)
		f.files[stopped.ID], f.files[f.announce(3, "n2").ID] = nil, nil
		f.end(records.ApplicationFinished)
		began := time.Now()
		assert.Empty(f, f.stream(asRun)().missing)
		assert.Less(f, time.Since(began), 3*time.Second)
	})
}

func TestOutputOfALaunchThatOutranItsMasterIsShown(t *testing.T) {
	simulate(t, func(f *fake) {
		first, c := f.master(), f.announce(2, "n1")
		f.files[c.ID][Stdout] = "ran\n"
		f.attempts[0].Master.NodeAddress, f.down["slow"] = "slow", true // so the later list is read first
		f.killMaster()
		f.exitLater(c, 0)
		wait := f.stream(asRun)
		f.after(time.Second, func() { f.end(records.ApplicationFinished) })
		f.after(20*time.Second, func() { clear(f.down) })
		assert.Equal(f, transcript{
			text: map[string]string{"w/stdout": "ran\n"}, chunks: []string{"ran\n"}, waits: []string{"the logs on " + string(first.Node)},
		}, wait())

		containers, err := f.open().Containers(f.Context())
		require.NoError(f, err)
		assert.Equal(f, Container{Container: c, Name: "w", Ended: true, launch: maybeLaunched, listed: true}, containers[1])
	})
}

func TestANodeThatComesBackIsWaitedFor(t *testing.T) {
	for name, test := range map[string]struct {
		follow, hung, endsFirst bool
		away                    time.Duration
	}{
		"after the end":         {follow: true, endsFirst: true, away: 45 * time.Second},
		"frozen after the end":  {follow: true, hung: true, endsFirst: true, away: 45 * time.Second},
		"for long, but in time": {follow: true, hung: true, away: time.Hour},
		"without following":     {away: 45 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fake) {
				for sequence := range int64(2) {
					c := f.launch(2+sequence, "w", "n1")
					f.files[c.ID][Stdout] = "late\n"
					f.exit(c, 0)
				}
				f.down["n1:8042"], f.hung["n1:8042"] = !test.hung, test.hung
				if test.endsFirst {
					f.end(records.ApplicationFinished)
				}
				wait := f.stream(Options{Follow: test.follow, Select: workers})
				f.after(test.away, func() {
					clear(f.down)
					clear(f.hung)
					f.end(records.ApplicationFinished)
				})
				got := wait()
				assert.Equal(f, "late\nlate\n", got.text["w/stdout"])
				assert.Empty(f, got.missing)
				assert.Equal(f, []string{"the logs on n1:8041"}, got.waits)
			})
		})
	}
}

func TestSupersededLogsAreNeitherAwaitedNorMissing(t *testing.T) {
	simulate(t, func(f *fake) {
		f.exit(f.launch(2, "w", "n1"), records.ExitAborted)
		f.down["n1:8042"] = true
		options := asRun
		options.Superseded = func(context.Context, Container) bool { return true }
		wait := f.stream(options)
		f.after(5*time.Second, func() { f.end(records.ApplicationFinished) })
		ended := time.Now()
		assert.Empty(f, wait().missing)
		assert.Less(f, time.Since(ended), time.Second)
	})
}

func TestFollowingOutlastsTheResourceManager(t *testing.T) {
	simulate(t, func(f *fake) {
		c := f.launch(2, "w", "n1")
		f.rmDown = true
		wait := f.stream(asRun)
		f.after(10*time.Minute, func() { f.rmDown = false })
		f.after(time.Minute, func() { f.rmDown = true })
		f.after(10*time.Minute, func() {
			f.rmDown, f.files[c.ID][Stdout] = false, "all\n"
			f.exit(c, 0)
			f.end(records.ApplicationFinished)
		})
		assert.Equal(f, transcript{text: map[string]string{"w/stdout": "all\n"}, chunks: []string{"all\n"}, waits: []string{ResourceManager}}, wait())

		f.rmDown = true
		began := time.Now()
		assert.ErrorIs(f, f.open().Stream(f.Context(), asRun), records.ErrUnavailable)
		assert.InDelta(f, retry.Outage, time.Since(began), float64(time.Second))
	})
}

func TestFollowingOutlastsTheAggregatedLogsFilesystem(t *testing.T) {
	for _, away := range []time.Duration{14 * time.Minute, 16 * time.Minute} {
		simulate(t, func(f *fake) {
			f.aggregate()("n1_8041", uploadWith(t))
			c := f.launch(3, "w", "n1")
			f.exit(c, 0)
			f.files[c.ID] = nil
			f.end(records.ApplicationFinished)
			app := f.open()
			app.aggregated.folders.open(f.site, f.report.User, testApp)
			folder := app.aggregated.folders.all[0]
			folder.files = awayUntil{folder.files, time.Now().Add(away)}
			got := f.streamFrom(app, asRun)()
			assert.Equal(f, []string{"the filesystem of the aggregated logs"}, got.waits)
			if away < retry.Outage {
				assert.Equal(f, "hello\n", got.text["w/stdout"])
				assert.Empty(f, got.missing)
			} else {
				assert.Len(f, got.missing, 1)
			}
		})
	}
}

type awayUntil struct {
	filesystem.FS
	back time.Time
}

func (a awayUntil) List(ctx context.Context, path string) ([]fs.FileInfo, error) {
	if time.Now().Before(a.back) {
		return nil, records.ErrUnavailable
	}
	return a.FS.List(ctx, path)
}

func TestAContainerThatARestartedResourceManagerLeavesOutIsStillFollowed(t *testing.T) {
	simulate(t, func(f *fake) {
		delete(f.files[f.master().ID], containerlist.FileName)
		c := f.grant(2, "n1")
		wait := f.stream(asRun)
		f.after(time.Second, func() { f.files[c.ID][Stdout] = "before\n" })
		f.after(time.Second, func() { delete(f.live, c.ID) })
		f.after(5*time.Second, func() { f.live[c.ID], f.files[c.ID][Stdout] = c, "before\nafter\n" })
		f.after(time.Second, func() { f.end(records.ApplicationFinished) })
		assert.Equal(f, "before\nafter\n", wait().text["2/stdout"])
	})
}
