package ending

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func finished(status api.FinalStatus, diagnostics string) Report {
	return Explain(records.ApplicationReport{
		State: records.ApplicationFinished, FinalStatus: records.FinalStatus(strings.ToUpper(string(status))), Diagnostics: diagnostics,
	})
}

func TestTheMastersCauseArrivesWhateverItsDiagnosticsSay(t *testing.T) {
	for _, text := range []string{"", "it broke\n", "Cause: deadline.", "x\nCause: memory, exit status 1."} {
		for _, outcome := range []api.Outcome{
			{Status: api.Succeeded},
			{Status: api.Killed, Cause: api.CauseKilled},
			{Status: api.Failed, Cause: api.CauseNeverGranted},
			{Status: api.Failed, Cause: api.CauseMemory, ExitStatus: new(-104)},
		} {
			outcome.Diagnostics = text
			report := finished(outcome.Status, Diagnostics(outcome))
			assert.Equal(t, outcome, api.Outcome{Status: outcome.Status, Diagnostics: report.Diagnostics, Cause: report.Cause, ExitStatus: report.ExitStatus})
		}
	}
	sent := Diagnostics(api.Outcome{Status: api.Failed, Diagnostics: strings.Repeat("long", 100), Cause: api.CauseCluster})
	assert.Equal(t, api.CauseCluster, finished(api.Failed, "An earlier attempt..."+sent[300:]).Cause)
}

func TestTheClustersOwnEnds(t *testing.T) {
	const (
		yarn     = "Application application_1_0001 failed 2 times due to "
		exited   = yarn + "AM Container for appattempt_1_0001_000002 exited with  exitCode: "
		why      = "\nFailing this attempt.Diagnostics: [2026-01-02 03:04:05.678]"
		tooLarge = why + "Container [pid=7,containerID=c] is running 12B beyond the 'PHYSICAL' memory limit."
		lifetime = "Application is killed by ResourceManager as it has exceeded the lifetime period."
		embedded = "attempt 2 of 2 failed: the master of appattempt_1_0001_000002"
	)
	for _, c := range []struct {
		state       records.ApplicationState
		diagnostics string
		cause       api.Cause
		exit        *int
	}{
		{records.ApplicationRunning, "Cause: memory.", "", nil},
		{records.ApplicationKilled, lifetime, api.CauseDeadline, nil},
		{records.ApplicationKilled, "killed because its lifetime ended at 2026-01-02T03:04:05Z", api.CauseDeadline, nil},
		{records.ApplicationKilled, "Application application_1_0001 was killed by user u with diagnostic message: " + lifetime, api.CauseKilled, nil},
		{records.ApplicationKilled, "Cause: memory.", api.CauseKilled, nil},
		{records.ApplicationKilled, "the cluster was shut down while the application was running", api.CauseCluster, nil},
		{records.ApplicationFailed, "the cluster stopped while the application was running, and has been restarted", api.CauseCluster, nil},
		{records.ApplicationFailed, "Application application_1_0001 submitted by user u to unknown queue: q", api.CauseNeverGranted, nil},
		{records.ApplicationFailed, exited + "-104" + tooLarge, api.CauseMemory, new(-104)},
		{records.ApplicationFailed, exited + "1" + tooLarge, api.CauseMemory, new(-104)},
		{records.ApplicationFailed, exited + "1" + strings.Replace(tooLarge, "the 'PHYSICAL'", "virtual", 1), api.CauseMemory, new(-103)},
		{records.ApplicationFailed, exited + "137" + why, api.CauseCluster, new(137)},
		{records.ApplicationFailed, exited + "75" + why, api.CauseCluster, new(75)},
		{records.ApplicationFailed, exited + "9" + why, api.CauseCommand, new(9)},
		{records.ApplicationFailed, exited + "-1000" + why, api.CauseCluster, nil},
		{records.ApplicationFailed, yarn + "ApplicationMaster for attempt appattempt_1_0001_000002 timed out.", api.CauseCluster, nil},
		{records.ApplicationFailed, embedded + ", in c, ended before it unregistered: exit 0", api.CauseCommand, new(0)},
		{records.ApplicationFailed, embedded + " timed out: it was silent for 10m0s", api.CauseCluster, nil},
	} {
		report := Explain(records.ApplicationReport{State: c.state, Diagnostics: c.diagnostics})
		assert.Equal(t, c.cause, report.Cause, c.diagnostics)
		assert.Equal(t, c.exit, report.ExitStatus, c.diagnostics)
	}
}
