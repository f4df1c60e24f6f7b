package logs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/records"
)

func TestNothingWaitsForAnApplicationThatNeverRan(t *testing.T) {
	noFolder := func(f *fake) { f.site.HadoopConf[rootKey] = filesystem.LocalURL(f.TempDir()) }
	for name, test := range map[string]struct {
		state  records.ApplicationState
		happen func(*fake)
		// unsure means that the cluster does not tell this from a master whose logs were lost.
		unsure bool
	}{
		"rejected":              {state: records.ApplicationFailed, happen: func(f *fake) { f.attempts, f.report.Attempt = nil, records.AttemptID{} }},
		"killed while accepted": {state: records.ApplicationKilled, happen: func(f *fake) { f.attempts[0].Master = records.Container{} }},
		"its node refused the master": {state: records.ApplicationFailed, happen: func(f *fake) {
			f.attempts[0].Diagnostics = "Error launching appattempt_1700000000000_0001_000001. Got exception"
		}},
		"its files could not be fetched": {state: records.ApplicationFailed, happen: func(f *fake) {
			f.attempts[0].Diagnostics = "AM Container for appattempt_1700000000000_0001_000001 exited with  exitCode: -1000"
		}},
		"killed while its files were fetched": {state: records.ApplicationKilled, happen: func(f *fake) { f.report.LogAggregation = "SUCCEEDED" }},
		"an unmanaged master that asked for nothing": {state: records.ApplicationKilled, happen: func(f *fake) {
			noFolder(f)
			f.report.Unmanaged = true
		}},
		"killed before a node heard of its master": {state: records.ApplicationKilled, happen: noFolder, unsure: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fake) {
				f.aggregate()
				clear(f.files)
				test.happen(f)
				f.end(test.state)
				began := time.Now()
				_, err := f.open().Containers(f.Context())
				assert.Equal(f, test.unsure, err != nil, "%v", err)
				assert.Equal(f, test.unsure, f.stream(Options{})().missing != nil)
				assert.Zero(f, time.Since(began))
				assert.Equal(f, test.unsure, f.stream(asRun)().missing != nil)
				assert.Less(f, time.Since(began), 2*remotePace.killDelay)
			})
		})
	}
}

// endWithLogsGone ends the application with many containers, whose logs have left their nodes.
func (f *fake) endWithLogsGone() (upload func(name string, content []byte)) {
	upload = f.aggregate()
	for sequence := range int64(200) {
		c := f.launch(2+sequence, "w", "n1")
		f.exit(c, 0)
		f.files[c.ID] = nil
	}
	f.end(records.ApplicationFinished)
	f.report.Finished = time.Now()
	return upload
}

// listings returns how often each of an application's folders was listed.
func listings(app *Application) int {
	return int(app.aggregated.folders.listings.Load()) / len(app.aggregated.folders.all)
}

func TestWaitingForUploadsSparesTheNameNode(t *testing.T) {
	for name, silent := range map[string]bool{"a node that is slow to upload": false, "a dead node": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fake) {
				f.endWithLogsGone()
				f.down["n1:8042"] = silent
				app, began := f.open(), time.Now()
				assert.Len(f, f.streamFrom(app, asRun)().missing, 200)
				assert.GreaterOrEqual(f, time.Since(began), time.Minute)
				assert.LessOrEqual(f, listings(app), 10)
			})
		})
	}
}

func TestTheResourceManagerEndsTheWaitBetweenListings(t *testing.T) {
	file, _ := fixture(t)
	simulate(t, func(f *fake) {
		put := f.endWithLogsGone()
		wait := f.stream(Options{Select: onlyThird})
		f.after(17*time.Second, func() {
			put("n1_8041", file)
			f.report.LogAggregation = "SUCCEEDED"
		})
		uploaded := time.Now()
		assert.Equal(f, "hello\n", wait().text["w/stdout"])
		assert.LessOrEqual(f, time.Since(uploaded), longestReportPause)
	})
}

func TestLogsThatAreOnTheirNodesCostNoListing(t *testing.T) {
	simulate(t, func(f *fake) {
		f.aggregate()
		c, app := f.launch(2, "w", "n1"), f.open()
		wait := f.streamFrom(app, asRun)
		f.after(time.Minute, func() {
			f.files[c.ID][Stdout] = "out\n"
			f.exit(c, 0)
			f.end(records.ApplicationFinished)
			f.report.LogAggregation = "RUNNING"
		})
		assert.Equal(f, "out\n", wait().text["w/stdout"])
		assert.Zero(f, app.aggregated.folders.listings.Load())
	})
}

func TestARestartedResourceManagersOldApplicationsAreNotWaitedFor(t *testing.T) {
	simulate(t, func(f *fake) {
		f.endWithLogsGone()
		time.Sleep(time.Hour)
		began := time.Now()
		require.Len(f, f.stream(Options{Select: onlyThird})().missing, 1)
		assert.Zero(f, time.Since(began))
	})
}
