package yarn

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

func TestAHistoryTellsNewEntriesFromOld(t *testing.T) {
	const first, second = "[2026-01-31 12:00:00.000]Container will be Restarted.\n", "[2026-01-31 12:00:05.000]Container will be Restarted.\n"
	for _, test := range []struct {
		before, now string
		want        bool
	}{
		{"", "", false},
		{"", first, true},
		{first, first + "[2026-01-31 12:00:01.000]Sent signal", false},
		{first, first + second, true},
		{first, first[5:] + second, true},
		{first, first[5:], false},
	} {
		_, added := parseHistory(test.now).added(parseHistory(test.before), entryRestart)
		assert.Equal(t, test.want, added, test)
	}
}

func TestAHistoryTellsOfTheLastUpgradeOnly(t *testing.T) {
	const date = "[2026-01-31 12:00:00.000]"
	const failed = date + entryUpgrade + date + entryFailedExit + "3. Error file" + date + entryAutoRollback + "."
	assert.Contains(t, parseHistory(failed+date+entryFailedExit+"4."+date+entryRestart).rolledBack(), "exit 3")
	assert.Contains(t, parseHistory(date+entryAutoRollback).rolledBack(), "its command failed")
	assert.Empty(t, parseHistory(failed+date+entryUpgrade).rolledBack())
}

func TestAnExitIsReadFromTheLastRun(t *testing.T) {
	const (
		date    = "[2026-01-31 12:00:00.000]"
		signal  = date + entrySignal + "GRACEFUL_SHUTDOWN (SIGTERM) to pid 1, result=success\n"
		restart = date + entryRestart + ".\n" + date + "Container killed on request. Exit code is 143\n"
		stop    = date + "Container killed by the ApplicationMaster.\n"
		memory  = date + "Container [pid=1,containerID=c] is running 1B beyond the 'PHYSICAL' memory limit.\nDump of the process-tree hush"
	)
	failure := func(code string) string {
		return date + entryFailure + ".\nContainer id: c\nExit code: " + code + "\n" + date + entryRetryable + " : \n" +
			date + entryFailedExit + code + ". Last 4096 bytes of stderr :\n" + date + " hush\n"
	}
	for _, test := range []struct {
		diagnostics string
		status      int32
		want        records.ExitStatus
		says        string
	}{
		{signal + stop, 0, records.ExitStopped, "killed by the ApplicationMaster"},
		{restart + signal + memory, 0, records.ExitPhysicalMemory, "memory limit"},
		{failure("1") + memory, 3, records.ExitPhysicalMemory, "memory limit"},
		{"the cut end of earlier output, hush" + failure("1") + failure("2"), 2, 2, "exit code 2"},
	} {
		status := decodeStatus(&pb.ContainerStatus{Diagnostics: &test.diagnostics, ExitStatus: &test.status})
		assert.Equal(t, test.want, status.ExitStatus)
		assert.Contains(t, status.Diagnostics, test.says)
		assert.NotRegexp(t, "hush|signal|Restarted|code 1", status.Diagnostics)
	}
}
