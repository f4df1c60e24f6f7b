package yarn

import (
	"testing"

	"github.com/stretchr/testify/assert"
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
