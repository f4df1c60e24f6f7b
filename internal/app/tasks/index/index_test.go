package index

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runsIn(t *testing.T, index string) []Run {
	var runs []Run
	require.NoError(t, Read(strings.NewReader(index), func(service string, run Run) {
		assert.Equal(t, "crunch", service)
		runs = append(runs, run)
	}))
	return runs
}

func TestIndexVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/index-v1.jsonl")
	require.NoError(t, err)
	at := func(second int) time.Time { return time.Date(2026, 1, 31, 12, 0, second, 0, time.UTC) }
	want := []Run{
		{Task: 0, Input: "a.txt", Started: at(0), Ended: at(1), Exit: new(3), Stdout: Span{0, 5}, Stderr: Span{0, 2}},
		{Task: 4, Input: "e.txt", Started: at(2), Stdout: Span{Offset: 6}, Stderr: Span{Offset: 2}},
	}
	assert.Equal(t, want, runsIn(t, string(data)))
	assert.Equal(t, want, runsIn(t, string(data)+`{"task":4,"end`), "a line that is still being written")
}

func TestANewerOrDamagedIndexIsRefused(t *testing.T) {
	for index, want := range map[string]string{
		`{"version":2}` + "\n":           "it has version 2",
		`{"version":1}` + "\nnonsense\n": "cannot read tasks.jsonl",
	} {
		assert.ErrorContains(t, Read(strings.NewReader(index), func(string, Run) {}), want)
	}
}
